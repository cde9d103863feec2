"""What is known of a relation without reading it: which columns tell its rows apart, and which are never NULL."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

from relix.algebra import relations as r
from relix.algebra.desugar.shorthands import CLOCK_WORDS
from relix.algebra.node import Node, derive_cached, postorder
from relix.algebra.operators.analytics import Seeded
from relix.algebra.relations import JoinKind, Rel
from relix.algebra.scalars import Call, Compare, In, IsNull, Like, Ref, Scalar, conjuncts
from relix.algebra.symbols import Function, Table
from relix.analysis.labels import op_of
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.join_headings import common_columns
from relix.analysis.schema.properties import is_ordered, parts_and_bodies
from relix.errors import AnalysisError
from relix.provenance.columns import Reader, inputs_or_body, named, split_ref, value_below

_INNER = (JoinKind.PRODUCT, JoinKind.INNER)


def source_name(relation: Rel) -> str | None:
    """The name of a table as the query spells it. None for a view or an operator."""
    is_table = isinstance(relation, r.Name) and isinstance(relation.symbol, Table)
    return ".".join(relation.parts) if isinstance(relation, r.Name) and is_table else None


def copied_names(operator: Rel, index: int) -> dict[str, str]:
    """For each column of an input that an operator copies: the name of the copy. Empty for schema-on-read."""
    heading = heading_of(operator)
    if heading.open or heading_of(inputs_or_body(operator)[index]).open:
        return {}
    source, found = heading_of(inputs_or_body(operator)[index]), {}
    for column in reversed(heading.columns):
        value = value_below(operator, Ref((column.name,)), index, None)
        if isinstance(value, Ref) and len(value.parts) == 1:
            own = source.columns[source.position(value.parts[0]) or 0]
            if own.type == column.type:
                found[own.name] = column.name
    return found


def identifying_columns(relation: Rel, reader: Reader) -> list[Ref]:
    """Columns such that two rows that agree in them are equal: a key if one is known, and else all of them."""
    return named(reader.fields(relation) if heading_of(relation).open else _identifying(relation))


def _identifying(root: Rel) -> tuple[str, ...]:
    def derive(relation: Rel) -> tuple[str, ...]:
        heading, inputs = heading_of(relation), inputs_or_body(relation)
        match relation:
            case r.Name(symbol=Table(statistics=statistics)):
                keys = statistics.certain_keys
                return next((key for key in keys if key and set(key) <= set(heading.names)), heading.names)
            case r.Aggregate(keys=keys):
                return heading.names[: len(keys)]
            case r.Join(kind=kind) if kind in (*_INNER, JoinKind.LEFT_OUTER):
                pass
            case r.Name() | r.TableCall() | r.Project() | r.Rename() | r.Distinct() | r.NaturalJoin():
                pass
            case _ if relation.gives_subset:
                inputs = inputs[:1]
            case _:
                return heading.names
        found: list[str | None] = []
        for index, each in enumerate(inputs):
            copies = copied_names(relation, index)
            found += [None] if heading_of(each).open else map(copies.get, _identifying(each))
        return heading.names if None in found else tuple(dict.fromkeys(filter(None, found)))

    return derive_cached(root, "_identifying", derive, inputs_or_body)


def null_rejected(conditions: Iterable[Scalar]) -> set[Ref]:
    """The columns that cannot be NULL in a row that passes."""
    found: list[Scalar] = []
    for condition in (each for whole in conditions for each in conjuncts(whole)):
        match condition:
            case Compare(a, _, b) | Like(a, b):
                found += [a, b]
            case In(operand, negated=False) | IsNull(operand, True):
                found.append(operand)
    return {each for each in found if isinstance(each, Ref)}


def never_null(root: Rel) -> frozenset[str]:
    """The columns that a σ or a join has cleared of NULLs. They can be matched with `=`, which an index serves."""

    def derive(relation: Rel) -> frozenset[str]:
        heading, inputs = heading_of(relation), inputs_or_body(relation)
        found, conditions, sides = set[str](), [], range(1)
        match relation:
            case _ if heading.open or not inputs:
                return frozenset()
            case r.Select(where=where):
                conditions = [where]
            case r.Join(kind=kind, condition=condition) if kind in _INNER:
                conditions, sides = [condition] if condition else [], range(2)
            case r.NaturalJoin():
                found, sides = {heading.names[i] for i, _ in common_columns(*map(heading_of, inputs))}, range(2)
            case r.Join(kind=JoinKind.LEFT_OUTER) | r.Name() | r.Project() | r.Rename() | r.Aggregate() | r.Distinct():
                pass
            case _ if not relation.gives_subset:
                return frozenset()
        for index in sides:
            found |= {new for old, new in copied_names(relation, index).items() if old in never_null(inputs[index])}
        return frozenset(found | {split_ref(ref, heading)[0] for ref in null_rejected(conditions)})

    return derive_cached(root, "_never_null", derive, inputs_or_body)


def require_repeatable(root: Rel) -> Rel:
    """Refuses a tree that draws at random, as a second run would explain other rows than the first gave."""
    hint = "keep its rows with materialize, and ask about those"
    for part in postorder(cast(Node, root), parts_and_bodies):
        function = part.function if isinstance(part, Call) else None
        if isinstance(function, Function) and not function.repeatable and function.name not in CLOCK_WORDS.values():
            message = f"{function.name} gives other values in each run, so these rows cannot be traced"
            raise AnalysisError(message, part.span, hint)
        if isinstance(part, Seeded) and (part.seed is None or not is_ordered(part.input)):
            cause, remedy = ("without a SEED", "give it a SEED") if part.seed is None else ("of unordered rows", "sort")
            word = op_of(part).upper().removeprefix("RESERVOIR")
            message = f"a {word} {cause} draws other rows in each run, so they cannot be traced"
            raise AnalysisError(message, part.span, f"{remedy}{' its input' * (part.seed is not None)}, or {hint}")
    return root

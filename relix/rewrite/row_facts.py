"""Row facts: provable properties of a relation, such as uniqueness and order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from relix.algebra.heading import Heading
from relix.algebra.node import derive_cached, postorder
from relix.algebra.operators.analytics import Rolling, Top, Window
from relix.algebra.operators.in_engine import Recur
from relix.algebra.relations import (
    Distinct,
    Grouped,
    Limit,
    Name,
    Project,
    Rel,
    Rename,
    Select,
    Sort,
    TableCall,
    Truth,
    Unary,
    inputs_of,
    scalars_of,
)
from relix.algebra.scalars import NEVER, Arithmetic, Scalar
from relix.algebra.symbols import GeneratorTable, Table
from relix.algebra.types import ANY, NUMBER
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import can_fail, reads
from relix.rewrite.column_references import column_of, copied_columns, scope_of

# Sort keys, each a column's position or else an expression, with whether it descends and has NULLs first.
Order = tuple[tuple[int | Scalar, tuple[bool, bool]], ...]


def _through(*kinds: type[Unary]) -> Callable[[Rel], tuple[Rel, ...]]:
    """The `below` function for a fact that only these operators inherit from their input."""
    return lambda relation: (relation.input,) if isinstance(relation, kinds) else ()


def subject_of(root: Rel) -> str:
    """The first relation that the tree names, to say where a rule fired."""

    def find(relation: Rel) -> str:
        if isinstance(relation, Name | TableCall):
            return ".".join(relation.parts)
        if isinstance(relation, Recur):
            return relation.name
        if isinstance(relation, Truth):
            return "UNIT" if relation.holds else "EMPTY"
        return subject_of(relation.inputs[0])

    return derive_cached(root, "_subject", find, lambda relation: relation.inputs[:1])


def is_empty(relation: Rel) -> bool:
    return (
        relation.where == NEVER if isinstance(relation, Select) else isinstance(relation, Truth) and not relation.holds
    )


def is_set(root: Rel) -> bool:
    """Whether the relation is provably free of duplicate rows."""

    def derive(relation: Rel) -> bool:
        match relation:
            case Name(symbol=Table(heading=heading, statistics=statistics)):
                keys = statistics.certain_keys
                return any(key and None not in map(heading.position, key) for key in keys)
            case Rename(source, pairs=pairs):
                # Renaming a field can make two documents alike.
                return is_set(source) and not (pairs and heading_of(source).open)
        return relation.gives_set or (relation.gives_subset and is_set(relation.inputs[0]))

    return derive_cached(root, "_set", derive, inputs_of)


def as_set(relation: Rel) -> Rel:
    return relation if is_set(relation) else Distinct(relation)


def is_unbounded_generator(relation: Rel) -> bool:
    return isinstance(relation, Name) and isinstance(relation.symbol, GeneratorTable) and relation.symbol.unbounded


def reads_unbounded(root: Rel) -> bool:
    """Whether the tree has an unbounded generator or a ROLL, whose stop a changed predicate could remove."""

    def derive(relation: Rel) -> bool:
        return is_unbounded_generator(relation) or relation.is_unbounded or any(map(reads_unbounded, reads(relation)))

    return derive_cached(root, "_reads_endless", derive, reads)


def may_fail(root: Rel) -> bool:
    """Whether an expression somewhere in the tree `can_fail`."""

    def derive(relation: Rel) -> bool:
        return any(map(may_fail, reads(relation))) or any(can_fail(s, scope_of(relation)) for s in scalars_of(relation))

    return derive_cached(root, "_may_fail", derive, reads)


def conservative_heading(relation: Rel) -> Heading:
    """The heading to judge an operator's predicates by: with ANY for a NUMBER that may only have been guessed."""
    scope = scope_of(relation)
    if not any(map(_guesses_numbers, relation.inputs)):
        return scope
    return scope.with_columns(replace(c, type=ANY) if c.type is NUMBER else c for c in scope.columns)


def _guesses_numbers(root: Rel) -> bool:
    """Whether the tree may have a column made by arithmetic through ANY, which is typed NUMBER whatever comes out."""

    def derive(relation: Rel) -> bool:
        if isinstance(relation, Project | Grouped | Window | Rolling):
            scope = scope_of(relation)
            parts = (part for scalar in scalars_of(relation) for part in postorder(scalar))
            if (scope.open or any(column.type is ANY for column in scope.columns)) and any(
                isinstance(part, Arithmetic) for part in parts
            ):
                return True
        return any(map(_guesses_numbers, reads(relation)))

    return derive_cached(root, "_guesses", derive, reads)


def row_limit_of(root: Rel) -> int | None:
    """The count of the λ at the top of the tree, π and ρ aside."""

    def find(relation: Rel) -> int | None:
        return row_limit_of(relation.input) if isinstance(relation, Project | Rename) else relation.row_limit

    return derive_cached(root, "_most_rows", find, _through(Project, Rename))


def order_of(root: Rel) -> Order:
    """The keys that a relation's rows are known to be sorted by."""

    def find(relation: Rel) -> Order:
        match relation:
            case Sort(source, keys) | Top(source, order=keys, per=()):
                columns = [column_of(key.value, heading_of(source)) for key in keys]
                pairs = zip(keys, columns, strict=True)
                return tuple((k.value if c is None else c, (k.descending, k.nulls_first)) for k, c in pairs)
            case Select() | Limit() | Distinct():
                return order_of(relation.input)
            case Rename(source) if order_of(source):
                return _project_order(order_of(source), list(range(len(heading_of(source).columns))))
            case Project(source) if order_of(source):
                return _project_order(order_of(source), copied_columns(relation))
        return ()

    return derive_cached(root, "_order_keys", find, _through(Select, Limit, Distinct, Rename, Project))


def _project_order(order: Order, sources: list[int | None]) -> Order:
    kept = []
    for key, direction in order:
        if not isinstance(key, int) or key not in sources:
            break
        kept.append((sources.index(key), direction))
    return tuple(kept)

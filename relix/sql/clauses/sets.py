"""UNION, INTERSECT and EXCEPT, of sets and of bags."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from relix.algebra.operators.analytics import Window
from relix.algebra.relations import Item, Project, Rel, Rename, SetKind, SetOperation, SortKey
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.types import ANY, DATE, STRING, TIMESTAMP, Type
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError, locate_errors
from relix.sql.context import QueryContext
from relix.sql.parsing import Syntax, allow_only, span_of, unsupported
from relix.sql.scalars.casts import as_text, cast_to, coerce, common_type
from relix.sql.scalars.typed import NULL, is_null, null_of, type_of, typed
from relix.sql.scope import Result, Scope, unused_name
from relix.sql.steps import Bind, all_columns

_KINDS: dict[type, SetKind] = {
    exp.Union: SetKind.UNION,
    exp.Intersect: SetKind.INTERSECT,
    exp.Except: SetKind.DIFFERENCE,
}
_OWN = ("this", "expression", "distinct", "by_name")


def read_set_operation(syntax: Syntax, queries: QueryContext, outer: Scope | None) -> Result:
    """A chain of set operations, without the clauses after it."""
    allow_only(syntax, *_OWN, "with_", "order", "limit", "offset")
    chain = [syntax]
    while isinstance(chain[-1].this, exp.SetOperation):
        chain.append(chain[-1].this)
        allow_only(chain[-1], *_OWN)
    result = queries.query(chain[-1].this, outer)
    for step in reversed(chain):
        right = queries.query(step.expression, outer)
        with locate_errors(span_of(step.expression)):
            relation = _combine(step, result.relation, right.relation, queries.bind)
        result = Result(relation, frozenset() if step.args.get("by_name") else result.doubles | right.doubles)
    return result


def _combine(syntax: Syntax, left: Rel, right: Rel, bind: Bind) -> Rel:
    kind, word = _KINDS[type(syntax)], syntax.key.upper()
    if heading_of(left).open or heading_of(right).open:
        raise unsupported(f"{word} of * over a schema-on-read table", hint="name its columns")
    if syntax.args.get("by_name"):
        names = {name.lower(): name for side in (right, left) for name in heading_of(side).names}
        order = list(dict.fromkeys(name.lower() for side in (left, right) for name in heading_of(side).names))
        left, right = (_in_order(side, [names[each] for each in order], bind) for side in (left, right))
    left, right = in_common_types(left, right, word, bind)
    if syntax.args.get("distinct"):
        return bind(SetOperation(kind, (left, right)))
    if kind is SetKind.UNION:
        return bind(SetOperation(SetKind.UNION_ALL, (left, right)))
    # Numbering the copies of each row makes a bag a set.
    copy = unused_name("copy", {name.lower() for side in (left, right) for name in heading_of(side).names})
    numbered = tuple(_number_copies(side, copy) for side in (left, right))
    return bind(Project(SetOperation(kind, numbered), tuple(all_columns(left))))


def _number_copies(rows: Rel, name: str) -> Rel:
    names = heading_of(rows).names
    return Window(rows, "ROW_NUMBER", (), (SortKey(Ref(names[:1])),), names, name)


def _in_order(rows: Rel, names: Sequence[str], bind: Bind) -> Rel:
    heading = heading_of(rows)
    items = (Item(NULL, name) if heading.position(name) is None else Item(Ref((name,))) for name in names)
    return rows if heading.names == tuple(names) else bind(Project(rows, tuple(items)))


def _columns(rows: Rel) -> list[Scalar]:
    """Each column, or NULL for one that holds nothing else and so has no type yet."""
    columns = heading_of(rows).columns
    return [NULL if _is_null_column(rows, at) else typed(Ref((c.name,)), c.type) for at, c in enumerate(columns)]


def _is_null_column(rows: Rel, position: int) -> bool:
    if heading_of(rows).columns[position].type is not ANY:
        return False
    if isinstance(rows, SetOperation):
        return all(_is_null_column(each, position) for each in rows.operands)
    if isinstance(rows, Project):
        return is_null(rows.items[position].value)
    return rows.gives_subset and _is_null_column(rows.inputs[0], position)


def in_common_types(left: Rel, right: Rel, word: str, bind: Bind, keep_left: bool = False) -> tuple[Rel, Rel]:
    """Both sides with each pair of columns in one type. The step of a recursive query takes its start's types."""
    sides = [_columns(left), _columns(right)]
    if len(sides[0]) != len(sides[1]):
        raise AnalysisError(f"the sides of {word} have {len(sides[0])} and {len(sides[1])} columns")
    targets = []
    for pair in zip(*sides, strict=True):
        types = set(map(type_of, pair))
        targets.append(STRING if STRING in types and ANY not in types else common_type(pair))
    if keep_left:
        targets = [type_of(each) for each in sides[0]]
    left, right = (_convert(rows, columns, targets, bind) for rows, columns in zip((left, right), sides, strict=True))
    mine, theirs = ([name.lower() for name in heading_of(each).names] for each in (left, right))
    if any(name in mine and mine[at] != name for at, name in enumerate(theirs)):
        # Relix would take the same names in another order for a mistake.
        right = bind(Rename(right, None, heading_of(left).names))
    return left, right


def _convert(rows: Rel, columns: Sequence[Scalar], targets: Sequence[Type], bind: Bind) -> Rel:
    values = [
        null_of(target) if each == NULL else as_text(each) if target is STRING else _coerce(each, target)
        for each, target in zip(columns, targets, strict=True)
    ]
    if values == list(columns):
        return rows
    names = heading_of(rows).names
    if isinstance(rows, Project) and all(old in (new, NULL) for old, new in zip(columns, values, strict=True)):
        triples = zip(rows.items, columns, values, strict=True)
        return bind(rows.replace(items=tuple(i.replace(value=new) if old == NULL else i for i, old, new in triples)))
    return bind(
        Project(rows, tuple(Item(v, None if isinstance(v, Ref) else n) for v, n in zip(values, names, strict=True)))
    )


def _coerce(column: Scalar, target: Type) -> Scalar:
    return cast_to(column, DATE) if (type_of(column), target) == (TIMESTAMP, DATE) else coerce(column, target)

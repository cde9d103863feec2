"""Checks for invalid values: NaN and the infinities in a NUMERIC. Postgres compares them; we refuse them.

One that reaches the result is refused on transfer. These checks are for those that would only affect it. They stand
beside the predicates, which an index can therefore still serve.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sqlglot import exp

from relix_dialects.operations import Op
from relix_dialects.portable import OUTERMOST, Expr, is_literal, operation, stored_column, walk_scope
from relix_dialects.postgres.casts_and_constants import failure
from relix_dialects.sql import connect, infix, string
from relix_dialects.types import Plain

_ORDER_SENSITIVE = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NEQ, exp.Not, exp.Ordered)
_KEEPS_NAN = (exp.Alias, exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Sum, exp.Max)

_Name = tuple[str, str]


def build_checks(select: Expr) -> list[Expr]:
    """Predicates to add to a portable SELECT's WHERE. Each is true or fails."""
    clauses = [part for part in select.iter_expressions() if not isinstance(part, exp.From | exp.With)]
    nodes = list(walk_scope(clauses))
    predicates = [node for node in nodes if isinstance(node, _ORDER_SENSITIVE) and type(node.this) is not exp.Is]
    swaying, matched = _columns(walk_scope(predicates)), _columns(walk_scope(_find_matched(select, nodes)))
    matched |= _columns(_find_hidden(select, nodes))
    if not swaying and not matched:
        return []
    arrives = OUTERMOST.get(select) and not select.args.get("offset")
    delivered = _columns(walk_scope(select.expressions if arrives else (), through=_KEEPS_NAN))
    suspects = {name: column for name, column in swaying.items() if name not in delivered} | matched
    low, high = (_columns(_find_bounded(select, signs)) for signs in ((exp.GT, exp.GTE), (exp.LT, exp.LTE)))
    found = (_check(column, name in low, name in high) for name, column in suspects.items())
    return [check for check in found if check]


def _find_matched(select: Expr, nodes: list[Expr]) -> Iterator[Expr]:
    """Expressions matched with other stored values. Two invalid ones would match, in rows that may only be counted."""
    yield from select.expressions if select.args.get("distinct") else ()
    for node in nodes:
        if type(node) in (exp.EQ, exp.NullSafeEQ) and not any(map(is_literal, node.iter_expressions())):
            yield node
        yield from node.expressions if type(node) is exp.Group else node.args.get("partition_by") or ()


def _find_hidden(select: Expr, nodes: list[Expr]) -> Iterator[Expr]:
    """Nodes that would count NaN as a value, make text of it, or pass it to a query that cannot tell where it is
    stored.
    """
    hiding = [node for node in nodes if type(node) in (exp.Count, exp.Min) or operation(node) == Op.DISPLAY]
    yield from walk_scope([*hiding, *(() if OUTERMOST.get(select) else select.expressions)])
    # An anti-join or an outer join keeps a row because it matches none.
    sources = [select.args.get("from_"), *(select.args.get("joins") or ())]
    own = {each.this.alias_or_name for each in sources if each}
    for predicate in (node for node in nodes if type(node) is exp.Exists):
        yield from (column for column in predicate.find_all(exp.Column) if column.table in own)


def _is_numeric(column: Expr) -> bool:
    return (stored := stored_column(column)) is not None and stored.native == "numeric"


def _columns(nodes: Iterable[Expr]) -> dict[_Name, Expr]:
    columns = (node for node in nodes if type(node) is exp.Column)
    return {(c.table, c.name): c for c in columns if _is_numeric(c)}


def _find_bounded(select: Expr, signs: tuple[type[Expr], ...]) -> Iterator[Expr]:
    """Expressions that the WHERE holds to one side of a constant."""
    where = select.args.get("where")
    for predicate in walk_scope([where.this] if where else [], through=(exp.And,)):
        if type(predicate) is exp.In or (type(predicate) in (*signs, exp.EQ) and is_literal(predicate.expression)):
            yield predicate.this


def _check(column: Expr, has_floor: bool, has_ceiling: bool) -> Expr | None:
    stored = stored_column(column)
    # NaN is the greatest number.
    invalid, what = ["NaN"] * (not has_ceiling), "NaN, which is not an exact number"
    if stored and stored.type is Plain.NUMBER:  # a precision would rule out the infinities
        invalid += ["-Infinity"] * (not has_floor) + ["Infinity"] * (not has_ceiling)
        what = "NaN or an infinity, which is not an exact number"
    if not invalid:
        return None
    reference = exp.Column(this=column.this.copy(), table=column.args["table"].copy())
    sound = connect(exp.And, [infix(exp.NullSafeNEQ, reference.copy(), string(each)) for each in invalid])
    return infix(exp.Or, sound, failure(Plain.BOOLEAN, [string(f"column '{column.name}' holds {what}")]))

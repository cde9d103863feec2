"""Checks for invalid values that would affect a SELECT without being computed with or delivered.

They stand beside its predicates, so that an index still serves those and the sort.
"""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from relix_dialects.portable import OUTERMOST, Expr, stored_column, type_of, walk_scope
from relix_dialects.sql import number
from relix_dialects.sqlite.columns import check_comparand
from relix_dialects.types import Plain

_COMPARISONS = (exp.EQ, exp.NullSafeEQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In)
# Any other use of a number checks it.
_TAKE_ANY_NUMBER = (exp.Count, exp.Is, exp.Window)


def build_checks(select: Expr) -> list[Expr]:
    """Predicates to add to a portable SELECT's WHERE. Each is true or fails."""
    sources = [select.args.get("from_"), *(select.args.get("joins") or ())]
    own = {each.this.alias_or_name for each in sources if each}
    columns = (each for each in _find_unchecked(select) if type(each) is exp.Column and each.table in own)
    found: list[Expr] = []
    for column in {(each.table, each.name): each for each in columns if stored_column(each)}.values():
        bare = exp.Column(this=column.this.copy(), table=column.args["table"].copy())
        if (check := check_comparand(column, bare)) is not bare:
            found.append(exp.Case(ifs=check.args["ifs"], default=number(1)))
    return found


def _find_unchecked(select: Expr) -> Iterator[Expr]:
    if not OUTERMOST.get(select):
        yield from (each.unalias() for each in select.expressions)
    for node in walk_scope(part for part in select.iter_expressions() if not isinstance(part, exp.From | exp.With)):
        if type(node) is exp.Exists or (type(node) is exp.Join and node.side):
            # An anti-join or an outer join keeps a row because it matches none.
            yield from (node.args.get("on") or node.this).find_all(exp.Column)
        elif isinstance(node, _TAKE_ANY_NUMBER):
            yield from node.iter_expressions()
        elif not isinstance(node, (*_COMPARISONS, exp.Alias)):
            columns = (each for each in node.iter_expressions() if type(each) is exp.Column)
            yield from (each for each in columns if stored_column(each) and type_of(each) is Plain.STRING)

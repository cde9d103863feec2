"""The leaves of tracing: tables, and the results of operators that have no rule for annotations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from relix.algebra.relations import Name, TableCall
from relix.analysis.labels import op_of
from relix.lowering.relations.aggregation.grouping import max_of, min_of
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import display
from relix.lowering.scalars.mixed import narrow_to_kind
from relix.lowering.select_builder import SelectBuilder, count_rows, wrap
from relix.operators.host import Host
from relix.operators.numbered_rows import project_values
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import MapOf, Plain


@dataclass(frozen=True)
class Leaf:
    label: str
    rows: int
    first_id: int  # the rows of all leaves are numbered through, in the order that the leaves are met
    _read: Callable[[], SelectBuilder]

    def read(self) -> tuple[SelectBuilder, Expr]:
        """The rows, and the position of each from 0."""
        builder = self._read()
        return builder, builder.order[0].value


def read_leaf(host: Host, plan_node: PlanNode, first_id: int) -> Leaf:
    builder = host.lower(plan_node)
    rows = _count_in_place(host, builder) if plan_node.table else None
    if rows is not None:
        host.check_rows(rows)
        return Leaf(_label(plan_node), rows, first_id, lambda: wrap(host.context, builder))
    # Rows that have no order are numbered as they come.
    stored = host.store(builder if builder.order else builder.but(natural=True))
    return Leaf(_label(plan_node), stored.rows, first_id, stored.read)


def _count_in_place(host: Host, table: SelectBuilder) -> int | None:
    """The size of a table that needs no copy: it can be read again, and its rows are numbered from 0 already."""
    if not table.stored or not table.order:
        return None
    position = table.order[0].value
    rows, first, last = fetch_aggregates(host, table, count_rows(), min_of(position), max_of(position))
    return rows if (first, last) == (0, rows - 1) else None


def fetch_aggregates(host: Host, builder: SelectBuilder, *aggregates: Expr) -> list[int]:
    return [
        each[0].as_py() for each in host.to_arrow(project_values(builder, aggregates).unordered().but(group=())).arrays
    ]


def _label(plan_node: PlanNode) -> str:
    if isinstance(plan_node.node, Name):
        return ".".join(plan_node.node.parts)
    return "RelationFunctionCall" if isinstance(plan_node.node, TableCall) else op_of(plan_node.node)


def weight_of(builder: SelectBuilder, column: str | None) -> Expr | None:
    """Each row's weight, NULL where it has none; or None if no row can have one."""
    position = None if column is None else builder.heading.position(column)
    if position is None:
        return None
    number = narrow_to_kind(builder.values[position], "number")
    if type_of(number) is Plain.FLOAT:
        # NaN is the one double that is above infinity.
        infinite = sql.call(Op.INFINITY, Plain.FLOAT)
        return sql.case(Plain.FLOAT, [(sql.binary_predicate(exp.LTE, number, infinite), number)])
    return None if type_of(number) is Plain.NULL else number


def columns_as_text(builder: SelectBuilder) -> Expr:
    """A struct of each row's display texts, sorted by name. A schema-on-read row shows only the fields that it has."""
    named = sorted(zip(builder.heading.names, builder.values, strict=True), key=lambda pair: pair[0])
    texts = [(name, sql.null(Plain.STRING) if type_of(v) is Plain.NULL else display(v)) for name, v in named]
    if not any(key[0] == "present" for key in builder.hidden):
        return nested.struct(texts)
    entries = []
    for name, text in texts:
        entry, has = nested.entry(sql.literal(name), text), builder.hidden.get(("present", name.lower()))
        entries.append(entry if has is None else sql.case(type_of(entry), [(has, entry)]))
    return nested.filter_elements(sql.call(Op.ARRAY, MapOf(Plain.STRING), *entries), sql.is_not_null)

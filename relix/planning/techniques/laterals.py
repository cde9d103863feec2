"""Decides whether a source runs a LATERAL. It evaluates the body once for each row, where DuckDB makes a join of it."""

from __future__ import annotations

from relix.algebra.node import postorder
from relix.algebra.operators.in_engine import InEngine
from relix.algebra.relations import Join, Name, NaturalJoin, Project, Rename, Select, Sort, TableCall
from relix.algebra.scalars import Compare, Ref, conjuncts
from relix.algebra.symbols import ConnectionTable
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.properties import is_repeatable
from relix.planning.plan.column_demands import copied_from
from relix.planning.plan.nodes import PlanNode, reads_arguments
from relix.planning.techniques.context import TechniqueContext, input_column

# Reading so many rows takes the server about as long as a few round trips.
_FEW_ROWS = 200_000
# A scan for each of so many rows is no slower than copying the table out.
_FEW_SCANS = 4
# A search of an index costs about as much as copying this many rows over loopback.
_ROWS_PER_SEARCH = 10
_NETWORK_ROUND_TRIP = 1e-3


def varying_nodes(lateral: PlanNode) -> list[PlanNode]:
    """The plan nodes of a LATERAL's body that depend on the outer row, inputs first."""
    below = postorder(lateral.inputs[1], lambda each: each.inputs if each.correlated else ())
    return [each for each in below if each.correlated]


def why_not_one_query(lateral: PlanNode) -> str | None:
    for each in (lateral, *varying_nodes(lateral)):
        if each.table or isinstance(each.node, InEngine) or each.unbounded or each.heading.open:
            return "LATERAL runs here, as its body is not all SQL"
        if each is not lateral and not is_repeatable(each.node):
            return "LATERAL runs here, as its body is drawn anew for each row"
    return None


def is_faster_in_source(lateral: PlanNode, choices: TechniqueContext) -> bool:
    if (forced := choices.catalog.forced("laterals")) is not None:
        return forced
    calls = choices.sizes.rows(lateral.inputs[0])
    for reader in varying_nodes(lateral):
        for source in (each for each in reader.inputs if not each.correlated and choices.has_remote_part(each)):
            rows = choices.sizes.rows(source)
            if _is_searched_by_index(reader, choices):
                is_far = (choices.round_trip_to(source) or 0) > _NETWORK_ROUND_TRIP
                is_cheap = is_far or calls is None or rows is None or calls * _ROWS_PER_SEARCH <= max(rows, _FEW_ROWS)
            else:
                rows = _rows_scanned(source, choices)
                is_cheap = calls is not None and rows is not None and (calls <= _FEW_SCANS or calls * rows <= _FEW_ROWS)
            if not is_cheap:
                return False
    return True


def _rows_scanned(source: PlanNode, choices: TechniqueContext) -> int | None:
    return choices.sizes.total(each for each in postorder(source, lambda above: above.inputs) if each.table)


def _is_searched_by_index(reader: PlanNode, choices: TechniqueContext) -> bool:
    """Whether a plan node is a σ that equates an indexed column with a value of the outer row."""
    for test in conjuncts(reader.node.where) if isinstance(reader.node, Select) else ():
        if not isinstance(test, Compare) or test.operator != "=":
            continue
        for own, outer in ((test.left, test.right), (test.right, test.left)):
            if (
                isinstance(own, Ref)
                and reads_arguments(outer)
                and not any(isinstance(p, Ref) for p in postorder(outer))
            ):
                found = resolve(own, reader.heading)
                if found.position is not None and not found.path and is_indexed(reader, found.position, choices):
                    return True
    return False


def is_indexed(plan_node: PlanNode, position: int, choices: TechniqueContext) -> bool:
    """Whether a column is a copy of one that an index starts with, and a filter on it would reach that index."""
    while plan_node.inputs:
        node, copy = plan_node.node, copied_from(plan_node)[position]
        if copy is None or not isinstance(
            node, Select | Project | Name | TableCall | Rename | Sort | Join | NaturalJoin
        ):
            return False
        side, position = input_column(plan_node, copy)
        plan_node = plan_node.inputs[side]
    if not isinstance(table := plan_node.table, ConnectionTable):
        return False
    remote = choices.catalog.remote(table)
    return remote.columns[position][0].name in remote.indexed

"""File pruning: finds, for each scan of files, the filters above it that can rule out whole files."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.algebra.relations import Name, Project, Select
from relix.algebra.scalars import And, Call, Or, Ref, Scalar, conjunction, conjuncts
from relix.algebra.symbols import FileTable, Function
from relix.analysis.schema.column_resolution import resolve
from relix.analysis.schema.properties import is_repeatable
from relix.lowering.superset_filters import path_in_document
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.executable import ExecutablePlan, FileFilter
from relix.planning.plan.nodes import PlanNode, inputs_of, only_renames, reads_arguments

# They give one value for a whole execution.
_CLOCKS = ("now", "current_date", "current_time")


def plan_file_pruning(plan: ExecutablePlan, catalog: PlannerCatalog) -> ExecutablePlan:
    # WHY numbers a source's rows, so it reads them all.
    scans = [each for each in plan.demands if isinstance(each.table, FileTable) and not each.traced]
    columns = {each: found for each in scans if each.table and (found := catalog.path_columns(each.table)) is not None}
    if not columns:
        return plan
    readers: dict[PlanNode, list[PlanNode]] = {}
    for plan_node in postorder(plan.root, inputs_of):
        for each in plan_node.inputs:
            readers.setdefault(each, []).append(plan_node)
    filters = {}
    for scan, names in columns.items():
        terms = list(_filters_above(scan, readers))
        on_paths = [implied for term in terms if (implied := _implied_filter(term, scan.heading, names))]
        filters[scan] = FileFilter(names, on_paths, terms)
    return replace(plan, file_filters=filters)


def _filters_above(scan: PlanNode, readers: Mapping[PlanNode, list[PlanNode]]) -> Iterator[Scalar]:
    """The conjuncts that all of a scan's rows must pass, in terms of its own columns, innermost first."""
    from relix.planning.techniques.context import rewrite_over_input

    chain: list[PlanNode] = []
    top = scan
    while len(readers.get(top, ())) == 1:
        (top,) = readers[top]
        if isinstance(top.node, Select):
            for term in conjuncts(top.node.where):
                moved: list[Scalar] | None = [term]
                for step in reversed(chain):
                    moved = moved and rewrite_over_input(step, 0, moved)
                yield from moved or ()
        elif isinstance(top.node, Name) and top.heading == top.inputs[0].heading:
            continue
        elif (
            not top.heading.open and (only_renames(top.node) or isinstance(top.node, Project)) and len(top.inputs) == 1
        ):
            chain.append(top)
        else:
            return


def columns_read(predicate: Scalar, heading: Heading) -> list[str | None]:
    """The names of the columns that a predicate reads. None stands for a path into one."""
    found: list[str | None] = []
    for ref in (each for each in postorder(predicate) if isinstance(each, Ref)):
        if heading.open:
            name, *path = path_in_document(ref, heading)
            found.append(None if path else name)
        else:
            column = resolve(ref, heading)
            found.append(None if column.path or column.position is None else heading.columns[column.position].name)
    return found


def _implied_filter(predicate: Scalar, heading: Heading, names: Collection[str]) -> Scalar | None:
    """A filter on only these columns that passes every row that `predicate` does."""
    read = columns_read(predicate, heading)
    if read and all(each and each.lower() in names for each in read):
        return predicate if _is_fixed(predicate) and not reads_arguments(predicate) else None
    if not isinstance(predicate, And | Or):
        return None
    parts = [found for term in predicate.terms if (found := _implied_filter(term, heading, names))]
    if isinstance(predicate, And):
        return conjunction(parts) if parts else None
    return Or(tuple(parts)) if len(parts) == len(predicate.terms) else None


def _is_fixed(predicate: Scalar) -> bool:
    """Whether a predicate gives the same for a file as for each of its rows. A Python function may have effects."""
    calls = [each for each in postorder(predicate) if isinstance(each, Call)]
    return all(
        each.function.category != "python" and (each.function.repeatable or each.function.name.lower() in _CLOCKS)
        if isinstance(each.function, Function)
        else is_repeatable(each)
        for each in calls
    )

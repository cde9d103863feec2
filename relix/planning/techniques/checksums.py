"""Decides whether a diff compares checksums first, so that only the buckets of keys that differ are fetched."""

from __future__ import annotations

from collections.abc import Callable

from relix.algebra.loop_scopes import free_loop_refs
from relix.algebra.node import postorder, transform
from relix.algebra.operators.diffs import NEW, OLD, Diff, DifferingRows
from relix.algebra.operators.in_engine import Annotated
from relix.algebra.relations import Rel
from relix.analysis.schema.properties import is_repeatable
from relix.planning.diffs import desugar_diff, expand_differing_rows, join_sides, sum_hashes
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.executable import ExecutablePlan, Note
from relix.planning.plan.nodes import PlanNode, reads_arguments, top_down

_NOTE = Note("CHECKSUMS", "compares checksums first, and fetches only the buckets of keys that differ if they are few")


def uses_checksums(rows: DifferingRows, place: Callable[[Rel], ExecutablePlan], catalog: PlannerCatalog) -> bool:
    """Whether a server can hash a side, and none can compare the two by itself."""

    def runs_on_server(plan: ExecutablePlan) -> bool:
        scan = None if plan.temporary_tables.by_plan_node else plan.pushdown.scans.get(plan.root)
        dialect = catalog.remote(scan.tables[0]).dialect if scan and scan.tables else None
        return dialect is not None and not dialect.is_duckdb

    forced = catalog.forced("checksums")
    if forced is False or not is_repeatable(rows) or free_loop_refs(rows) or reads_arguments(rows):
        return False
    plans = [place(sum_hashes(rows, side, None, 3)) for side in (OLD, NEW)]
    if any(each.temporary_tables.by_plan_node for each in plans):
        return False
    return forced or (any(map(runs_on_server, plans)) and not runs_on_server(place(join_sides(rows))))


def note_checksums(
    tree: Rel, plan: ExecutablePlan, place: Callable[[Rel], ExecutablePlan], catalog: PlannerCatalog
) -> dict[PlanNode, Note]:
    """The notes for the plan of a tree that is only shown."""
    diffs = (each for each in postorder(desugar_diffs(tree), searched_inputs) if isinstance(each, DifferingRows))
    hashed = {expand_differing_rows(each) for each in diffs if uses_checksums(each, place, catalog)}
    return {each: _NOTE for each in top_down(plan.root) if each.node in hashed}


def searched_inputs(relation: Rel) -> tuple[Rel, ...]:
    """The inputs in which a diff may use checksums. Provenance needs every row."""
    return () if isinstance(relation, Annotated) else relation.inputs


def desugar_diffs(tree: Rel) -> Rel:
    return transform(tree, lambda node: desugar_diff(node) if isinstance(node, Diff) else node, searched_inputs)

"""Dynamic filters: starts a plan's pushed scans, each filtered by its join partners' keys if those are few."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from relix.algebra.events import Event
from relix.execution.local.context import LocalContext
from relix.execution.local.stages import Stages
from relix.execution.local.temporary_tables import StoredRows
from relix.execution.output import python_values
from relix.execution.scans.inputs import Inputs
from relix.lowering.relations import rows
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.representation import default_physical_type
from relix.lowering.scalars.dynamic_filters import MOST_INTEGERS
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.executable import DynamicFilter, ExecutablePlan, Keys, PushedScan
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.portable import type_of
from relix_dialects.types import Exact, Plain, ValueType
from relix_federation.core.infinities import has_infinity

# Keys are worth sending while they are at most this share of the values that the scan's column has.
_LARGEST_SHARE = 1 / 2
# So few cost nothing to send, whatever the statistics say.
_ALWAYS_SENT = 16
_KEY_TYPES = (Plain.STRING, Plain.BINARY, Plain.DATE, Plain.TIME, Plain.TIMESTAMP)


def start_stages(
    context: LocalContext,
    inputs: Inputs,
    plan: ExecutablePlan,
    ready: Mapping[PlanNode, StoredRows],
    catalog: PlannerCatalog,
) -> Stages:
    """A plan's stages, with the scans that they store started. The `ready` plan nodes are stored already."""
    stages = Stages(context, inputs, plan, ready)
    DynamicFilterRunner(stages, context, inputs, bool(catalog.forced("keys"))).start(stages.stored_scans())
    return stages


class DynamicFilterRunner:
    def __init__(self, stages: Stages, context: LocalContext, inputs: Inputs, forced: bool) -> None:
        self._stages = stages
        self._context = context
        self._inputs = inputs
        self._forced = forced
        self._probed: dict[PlanNode, StoredRows | None] = {}

    def start(self, scans: Sequence[PlanNode]) -> None:
        """`scans` are those that will be stored. Each is on its way before the next one's keys are looked for."""
        filters = self._stages.plan.dynamic_filters
        waiting = {*filters.by_scan, *filters.by_files}
        every = [*scans, *filter(filters.by_files.__contains__, self._stages.unread_nodes())]
        for plan_node in sorted(every, key=lambda each: (each in waiting, filters.turns.get(each, 0))):
            if plan_node in filters.by_files:
                types = [default_physical_type(each.type) for each in plan_node.heading.columns]
                self._stages.keys[plan_node] = self._fewest_keys(filters.by_files[plan_node], dict(enumerate(types)))
                continue
            scan = self._stages.plan.pushdown.scans[plan_node]
            if plan_node in filters.by_scan:
                scan = self._add_keys(plan_node, scan, filters.by_scan[plan_node])
                self._stages.replace_scan(plan_node, scan)
            if len(scans) > 1:
                self._inputs.start(scan)

    def _fewest_keys(self, dynamic_filters: Sequence[DynamicFilter], types: Mapping[int, ValueType]) -> Keys:
        keys: dict[int, Sequence[Any]] = {}
        for dynamic_filter in dynamic_filters:
            found = self._keys(dynamic_filter, types[dynamic_filter.position])
            if found is not None and (
                dynamic_filter.position not in keys or len(found) < len(keys[dynamic_filter.position])
            ):
                keys[dynamic_filter.position] = found
        return keys

    def _add_keys(self, plan_node: PlanNode, scan: PushedScan, dynamic_filters: Sequence[DynamicFilter]) -> PushedScan:
        assert scan.positions is not None
        keys = self._fewest_keys(dynamic_filters, dict(zip(scan.positions, scan.types, strict=False)))
        keyed = self._stages.plan.pushdown.scan_with_keys(plan_node, keys) if keys else None
        self._inputs.announce(keyed or scan)
        sent = " and ".join(f"{len(each)} keys for {plan_node.heading.columns[at].name}" for at, each in keys.items())
        description = f"sent {sent}" if keyed else "sent no keys: they are too many, or of no use to the source"
        name = ", ".join(table.name for table in scan.tables).lower()
        self._context.report(
            Event("EXECUTE", "KEYS", description, name, sum(map(len, keys.values())) if keyed else None)
        )
        return keyed or scan

    def _keys(self, dynamic_filter: DynamicFilter, wanted: ValueType) -> Sequence[Any] | None:
        """The different values of the first source that is small, if they are few and compare as the scan's do."""
        if not _is_exact(wanted) and wanted not in _KEY_TYPES:
            return None
        stored, position = next(
            ((kept, at) for plan_node, at in dynamic_filter.sources if (kept := self._keep_if_small(plan_node))),
            (None, 0),
        )
        if stored is None:
            return None
        builder = stored.read().unordered()
        value = builder.values[position]
        type_ = type_of(value)
        if type_ is Plain.NULL:
            return []
        if type_ != wanted and not (_is_exact(type_) and _is_exact(wanted)):
            return None
        most = MOST_INTEGERS
        if dynamic_filter.distinct and not self._forced:
            most = min(most, max(_ALWAYS_SENT, int(dynamic_filter.distinct * _LARGEST_SHARE)))
        different = builder.but(
            heading=unnamed_heading(1), values=(value,), where=(sql.is_not_null(value),), distinct=True
        )
        found = self._context.arrow_of(rows.limit(self._context, different, most + 1, 0))
        if found.rows > most or has_infinity(found.arrays[0]):
            return None
        # In order, an index is read in one pass, and the query's text is the same each time.
        return python_values(found.arrays[0].sort(), type_)

    def _keep_if_small(self, plan_node: PlanNode) -> StoredRows | None:
        """A plan node's rows, kept for the join to read, if they are few. Finding that they are not stops early."""
        if plan_node not in self._probed:
            self._probed[plan_node] = self._stages.keep_if_within(plan_node, MOST_INTEGERS)
        return self._probed[plan_node]


def _is_exact(type_: ValueType) -> bool:
    return isinstance(type_, Exact) or type_ is Plain.NUMBER

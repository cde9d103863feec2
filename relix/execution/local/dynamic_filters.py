"""Dynamic filters: starts a plan's pushed scans, each filtered by its join partners' keys if those are few."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import pyarrow as pa

from relix.algebra.events import Event
from relix.analysis.labels import op_of
from relix.execution.local.context import LocalContext
from relix.execution.local.stages import Stages
from relix.execution.local.temporary_tables import StoredRows
from relix.execution.output import python_values
from relix.execution.scans.inputs import Inputs
from relix.lowering.relations import rows
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.representation import default_physical_type
from relix.lowering.scalars.dynamic_filters import MOST_LISTED, KeyBloomFilter, KeyFilter, KeyList, KeyRange, to_hashed
from relix.lowering.select_builder import SelectBuilder
from relix.operators.host import Columns
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.executable import DynamicFilter, ExecutablePlan, PushedScan
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Exact, Plain, ValueType
from relix_federation.core.arrow.infinities import has_infinity

# Keys are worth sending while they are at most this share of the values that the scan's column has.
_LARGEST_SHARE = 1 / 2
# So few cost nothing to send, whatever the statistics say.
_ALWAYS_SENT = 16
# Past this a Bloom filter of the greatest size lets too many rows through.
_MOST_HASHED = 8_000_000
# For each composite key, how many other combinations the lists may admit before its Bloom filter is sent too.
_MOST_IDLE = 4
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


class _Keys(NamedTuple):
    """The different values of a stored plan node's column."""

    rows: StoredRows
    column: int
    values: pa.Array
    type: ValueType

    def listed(self) -> list[Any]:
        """In order, an index is read in one pass, and the query's text is the same each time."""
        return python_values(self.values.sort(), self.type)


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
        waiting = {*filters.by_scan, *filters.by_files, *filters.by_search, *filters.frontiers}
        local = {*filters.by_files, *filters.by_search}
        every = [*scans, *filter(local.__contains__, self._stages.unread_nodes())]
        for plan_node in sorted(every, key=lambda each: (each in waiting, filters.turns.get(each, 0))):
            with self._inputs.recorder.at(plan_node):
                self._start(plan_node, is_one_of_several=len(scans) > 1)

    def _start(self, plan_node: PlanNode, is_one_of_several: bool) -> None:
        filters = self._stages.plan.dynamic_filters
        if plan_node in filters.by_search:
            self._bound_search(plan_node, self._fewest_keys(filters.by_search[plan_node], {}, may_hash=False))
            return
        if plan_node in filters.by_files:
            types = dict(enumerate(default_physical_type(each.type) for each in plan_node.heading.columns))
            found = self._fewest_keys(filters.by_files[plan_node], types, may_hash=False)
            self._stages.keys[plan_node] = {position: keys.listed() for position, keys in found.items()}
            return
        scan = self._stages.plan.pushdown.scans[plan_node]
        if plan_node in filters.frontiers:
            from relix.execution.local.frontiers import FrontierFetch  # it loads NumPy

            if FrontierFetch(self._stages, self._context, self._inputs, plan_node, scan).run():
                return
            self._inputs.announce(scan)
        if plan_node in filters.by_scan:
            scan = self._add_keys(plan_node, scan, filters.by_scan[plan_node])
            self._stages.replace_scan(plan_node, scan)
        if is_one_of_several:
            self._inputs.start(scan)

    def _bound_search(self, search: PlanNode, keys: Mapping[int, _Keys]) -> None:
        self._stages.search_keys[search] = {
            end: Columns([k.values], [k.type], len(k.values)) for end, k in keys.items()
        }
        bounds = " and ".join(f"{len(each.values)} keys for {search.heading.names[end]}" for end, each in keys.items())
        description = f"searches with {bounds}" if keys else "searches all pairs: the keys are too many, or of no use"
        count = sum(len(each.values) for each in keys.values()) if keys else None
        self._context.report(Event("EXECUTE", "KEYS", description, op_of(search.node), count))

    def _add_keys(self, plan_node: PlanNode, scan: PushedScan, dynamic_filters: Sequence[DynamicFilter]) -> PushedScan:
        scan_with_keys, used = self._stages.plan.pushdown.scan_with_keys, list[KeyFilter]()
        assert scan.positions is not None and scan_with_keys
        keys = self._fewest_keys(dynamic_filters, dict(zip(scan.positions, scan.types, strict=False)), may_hash=True)
        if keys:
            scan, used = scan_with_keys(plan_node, self._choices(keys))
        self._inputs.announce(scan)
        names = plan_node.heading.names
        sent = " and ".join(f"{each.describe()} for {', '.join(names[at] for at in each.positions)}" for each in used)
        description = f"sent {sent}" if used else "sent no keys: they are too many, or of no use to the source"
        count = sum({each.positions: each.count for each in used}.values()) if used else None
        self._context.report(
            Event("EXECUTE", "KEYS", description, ", ".join(t.name for t in scan.tables).lower(), count)
        )
        return scan

    def _choices(self, keys: Mapping[int, _Keys]) -> Iterator[Iterator[KeyFilter]]:
        """For each column, its filters from the best to the worst. Each is only made if those before are declined."""

        def list_or_hash(position: int) -> Iterator[KeyFilter]:
            count = len(keys[position].values)
            if count <= MOST_LISTED:
                yield KeyList((position,), count, keys[position].listed())
            unlisted.append(position)
            yield from self._bloom_filter({position: keys[position]})

        unlisted: list[int] = []
        yield from map(list_or_hash, keys)
        for position in unlisted:
            values, type_ = keys[position].values, keys[position].type
            if type_ not in (Plain.STRING, Plain.BINARY) and len(values):  # their order may be one that no index has
                least, greatest = python_values(values.sort().take([0, len(values) - 1]), type_)
                yield iter([KeyRange((position,), len(values), least, greatest)])
        # A list for each column of a composite key also admits the combinations that no row has.
        for stored in {id(each.rows): each.rows for each in keys.values()}.values():
            together = {position: each for position, each in keys.items() if each.rows is stored}
            if len(together) > 1 and prod(len(each.values) for each in together.values()) > _MOST_IDLE * stored.rows:
                yield self._bloom_filter(together)

    def _bloom_filter(self, keys: Mapping[int, _Keys]) -> Iterator[KeyFilter]:
        from relix.execution.local.bloom_filters import build_probes  # it loads NumPy

        if all(isinstance(each.type, Exact) or each.type is Plain.STRING for each in keys.values()):
            builder = next(iter(keys.values())).rows.read()
            found = self._context.arrow_of(
                _distinct(builder, [to_hashed(builder.values[k.column]) for k in keys.values()])
            )
            if found.rows and (probes := build_probes(found.arrays)):
                yield KeyBloomFilter(tuple(keys), found.rows, probes)

    def _fewest_keys(
        self, dynamic_filters: Sequence[DynamicFilter], types: Mapping[int, ValueType], may_hash: bool
    ) -> dict[int, _Keys]:
        keys: dict[int, _Keys] = {}
        for dynamic_filter in dynamic_filters:
            position = dynamic_filter.position
            found = self._keys(dynamic_filter, types.get(position), may_hash)
            if found and (position not in keys or len(found.values) < len(keys[position].values)):
                keys[position] = found
        return keys

    def _keys(self, dynamic_filter: DynamicFilter, wanted: ValueType | None, may_hash: bool) -> _Keys | None:
        """The different values of the first source that is small, if they are few and compare as the scan's do.

        A search compares them here, as the join does, so it has no `wanted` type.
        """
        if wanted is not None and not _is_exact(wanted) and wanted not in _KEY_TYPES:
            return None
        known = dynamic_filter.distinct
        most = MOST_LISTED if not known or self._forced else max(_ALWAYS_SENT, int(known * _LARGEST_SHARE))
        most = min(most, _MOST_HASHED if may_hash else MOST_LISTED)
        kept = ((self._keep_if_small(each, max(most, MOST_LISTED)), at) for each, at in dynamic_filter.sources)
        stored, position = next((each for each in kept if each[0]), (None, 0))
        if stored is None:
            return None
        builder = stored.read()
        type_ = type_of(builder.values[position])
        if type_ is Plain.NULL:
            return _Keys(stored, position, pa.nulls(0, pa.bool_()), type_)
        if wanted is None:
            if not _is_exact(type_) and type_ not in (*_KEY_TYPES, Plain.FLOAT):
                return None
        elif type_ != wanted and not (_is_exact(type_) and _is_exact(wanted)):
            return None
        different = _distinct(builder, [builder.values[position]])
        found = self._context.arrow_of(rows.limit(self._context, different, most + 1, 0))
        if found.rows > most or has_infinity(found.arrays[0]):
            return None
        return _Keys(stored, position, found.arrays[0], type_)

    def _keep_if_small(self, plan_node: PlanNode, most: int) -> StoredRows | None:
        """A plan node's rows, kept for the join to read, if they are few. Finding that they are not stops early."""
        if plan_node not in self._probed:
            self._probed[plan_node] = self._stages.keep_if_within(plan_node, most)
        return self._probed[plan_node]


def _distinct(builder: SelectBuilder, values: Sequence[Expr]) -> SelectBuilder:
    where = tuple(map(sql.is_not_null, values))
    return builder.unordered().but(
        heading=unnamed_heading(len(values)), values=tuple(values), where=where, distinct=True
    )


def _is_exact(type_: ValueType) -> bool:
    return isinstance(type_, Exact) or type_ is Plain.NUMBER

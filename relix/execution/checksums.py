"""Checksums: finds the buckets of keys in which the sides of a diff differ, so that only those are fetched."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from relix.algebra.events import Event
from relix.algebra.node import Node, transform
from relix.algebra.operators.diffs import NEW, OLD, Buckets, DifferingRows
from relix.algebra.relations import Rel
from relix.execution.local.context import LocalContext
from relix.execution.local.dynamic_filters import start_stages
from relix.execution.scans.inputs import Inputs
from relix.lowering.functions.checksums import KEY_HASHES
from relix.lowering.select_builder import build_statement
from relix.planning.diffs import sum_hashes
from relix.planning.plan.catalog import PlannerCatalog
from relix.planning.plan.executable import ExecutablePlan
from relix.planning.planner import place
from relix.planning.techniques.checksums import desugar_diffs, searched_inputs, uses_checksums

# The numbers of buckets are odd, as keys often skip by powers of two.
_SAMPLE, _LEAST_BUCKETS, _MOST_BUCKETS = 127, 1021, 262_139
# A bucket's checksum is about as large as a row, so fewer rows than this are fetched in place of another round.
_FEW_ROWS = 2000
_ROWS_PER_BUCKET = 8
# Past this share of differing rows, or this many buckets to name in a query, all rows are fetched.
_LARGEST_SHARE, _MOST_LISTED = 0.02, 50_000
_CHECKSUMS = pa.schema({"bucket": pa.int64(), "rows": pa.int64(), "high": pa.decimal128(38), "low": pa.decimal128(38)})


class _Round(NamedTuple):
    """What one comparison of checksums found. Rows are counted on the side that has more in each bucket."""

    differing: Buckets
    rows: int  # in those buckets
    all_buckets: int
    all_rows: int

    @property
    def differences(self) -> float:
        """An estimate of the differing rows, of which a bucket may hold several."""
        equal = self.all_buckets - len(self.differing.remainders)
        return min(self.rows, -self.all_buckets * math.log(equal / self.all_buckets)) if equal else self.rows


@dataclass(frozen=True)
class ChecksumSearch:
    """Runs its queries in the snapshots that the diff will be read in."""

    context: LocalContext
    inputs: Inputs
    catalog: PlannerCatalog
    with_months: Collection[str]
    report_plan: Callable[[ExecutablePlan], None]
    report: Callable[[Event], None]

    @property
    def forced(self) -> bool | None:
        return self.catalog.forced("checksums")

    def narrow_diffs(self, tree: Rel) -> Rel:
        """Confines each diff of a tree to the buckets that differ, where that moves less."""

        def narrow(node: Node) -> Node:
            return node.replace(buckets=self._search(node)) if isinstance(node, DifferingRows) else node

        return transform(desugar_diffs(tree), narrow, searched_inputs)

    def _search(self, rows: DifferingRows) -> Buckets | None:
        if not uses_checksums(rows, self._plan, self.catalog):
            return None
        size = _LEAST_BUCKETS
        if not self.forced:
            sample = self._compare(rows, Buckets(_SAMPLE, (0,)), _SAMPLE * _LEAST_BUCKETS)
            size = max(size, int(_ROWS_PER_BUCKET * _SAMPLE * sample.differences) | 1)
            if sample.all_rows * _SAMPLE < _FEW_ROWS and sample.all_rows:
                return self._give_up("the sides are small")
            if sample.differences > max(2, _LARGEST_SHARE * sample.all_rows) or size > 2 * _MOST_BUCKETS:
                return self._give_up(f"about {sample.differences / sample.all_rows:.0%} of a sample's rows differ")
        found = self._compare(rows, None, min(size, _MOST_BUCKETS))
        total = found.all_rows
        while listed := len(found.differing.remainders):
            if listed > _MOST_LISTED or (found.differences > _LARGEST_SHARE * total and not self.forced):
                return self._give_up(f"{listed:,} of {found.all_buckets:,} buckets differ")
            modulus = found.differing.modulus
            # About the square root of a bucket's rows would move least. More saves a round.
            split = min(found.rows // listed // 2, _SAMPLE, _MOST_BUCKETS // listed, KEY_HASHES // modulus - 1) | 1
            if split < _ROWS_PER_BUCKET or (found.rows <= _FEW_ROWS and not self.forced):
                break
            finer = self._compare(rows, found.differing, modulus * split)
            found, has_shrunk = finer, finer.rows < found.rows
            if not has_shrunk:
                break
        return found.differing

    def _plan(self, tree: Rel) -> ExecutablePlan:
        return place(tree, self.catalog, self.context.now, self.context.measured, with_months=self.with_months)

    def _compare(self, rows: DifferingRows, within: Buckets | None, modulus: int) -> _Round:
        started = time.perf_counter()
        both = pa.concat_tables(
            self._evaluate([self._plan(sum_hashes(rows, side, within, modulus)) for side in (OLD, NEW)])
        )
        # Where the sides agree, a bucket has the same row twice.
        alike = both.group_by(_CHECKSUMS.names).aggregate([([], "count_all")])
        buckets = alike.group_by("bucket").aggregate([("rows", "max"), ("count_all", "min")])
        differing = buckets.filter(pc.equal(buckets["count_all_min"], 1))
        remainders = tuple(sorted(differing["bucket"].to_pylist()))
        held, total = (pc.sum(each["rows_max"]).as_py() or 0 for each in (differing, buckets))
        text = f"{len(remainders):,} of {len(buckets):,} buckets differ, with {held:,} of {total:,} rows"
        self.report(Event("EXECUTE", "CHECKSUMS", text, rows=held, seconds=time.perf_counter() - started))
        return _Round(Buckets(modulus, remainders), held, len(buckets), total)

    def _evaluate(self, plans: Sequence[ExecutablePlan]) -> list[pa.Table]:
        context, inputs, found = self.context, self.inputs, []
        inputs.take_snapshots([scan for plan in plans for scan in plan.pushdown.scans.values()], least=1)
        for plan in plans:
            self.report_plan(plan)
            if whole := plan.pushdown.scans.get(plan.root):
                inputs.start(whole)
        # What is hashed here comes first, while the server is at work.
        for plan in sorted(plans, key=lambda each: each.root in each.pushdown.scans):
            with inputs.storing_scans():
                builder = start_stages(context, inputs, plan, {}, self.catalog).lower(plan.root)
            sums = context.workspace.connection.sql(context.text(build_statement(context, builder))).to_arrow_table()
            found.append(sums.rename_columns(_CHECKSUMS.names).cast(_CHECKSUMS))
        inputs.report_scans()
        return found

    def _give_up(self, reason: str) -> Buckets | None:
        self.report(Event("EXECUTE", "CHECKSUMS", f"all rows are compared, as {reason}"))
        return None

"""The walk from a query's result down to its sources, and the rule that it takes at each operator."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

from relix.algebra import relations as r
from relix.algebra.node import derive_cached, postorder
from relix.algebra.operators import analytics as a
from relix.algebra.operators import in_engine as e
from relix.algebra.operators.aggregates import GroupingSets
from relix.algebra.operators.diffs import Diff
from relix.algebra.operators.subqueries import LateralQuery
from relix.algebra.relations import Rel
from relix.analysis.labels import op_of
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import reads
from relix.errors import AnalysisError
from relix.provenance.columns import Reader
from relix.provenance.contributors import choices, graphs, joins, loops, rows, subqueries, windows
from relix.provenance.contributors.join_keys import select_by_keys
from relix.provenance.contributors.steps import Step, Walker, same_in
from relix.provenance.facts import identifying_columns, require_repeatable, source_name
from relix.provenance.selection import Selection, rows_in_any, union_all
from relix.provenance.sources import name_sources

Rule = Callable[[Walker, Any, Selection], Iterable[Step]]

# By the exact class: a new operator does not inherit a rule that may not hold for it.
RULES: dict[type[Rel], Rule] = {
    **dict.fromkeys((r.Name, r.TableCall, r.Rename, r.Sort, r.Distinct, a.Shuffle), rows.same_rows),
    **dict.fromkeys((r.Aggregate, r.ForAll, a.Pivot), rows.aggregate),
    **dict.fromkeys((r.Unnest, a.Unpivot, e.Solve), rows.expand),
    **dict.fromkeys((r.Limit, a.Top, a.TiedLimit, a.Sample, a.ReservoirSample, e.Optimize, e.Cover), choices.choice),
    **dict.fromkeys((r.NaturalJoin, r.Compose), joins.natural_join),
    **dict.fromkeys((r.Lateral, LateralQuery), subqueries.lateral),
    **dict.fromkeys((a.Window, a.Rolling), windows.window),
    **dict.fromkeys((e.Fix, e.FixAll), loops.fix),
    r.Truth: lambda walker, operator, wanted: (),
    r.Select: rows.select,
    r.Project: rows.project,
    r.SetOperation: rows.set_operation,
    GroupingSets: rows.grouping_sets,
    a.Downsample: rows.downsample,
    e.Why: rows.why,
    e.Roll: rows.roll,
    r.Join: joins.join,
    Diff: joins.diff,
    r.Divide: joins.divide,
    a.AsOfJoin: joins.as_of_join,
    a.IntervalJoin: joins.interval_join,
    a.Sessionize: windows.sessionize,
    e.Closure: graphs.closure,
    e.Path: graphs.path,
    e.Trace: graphs.trace,
    e.Cluster: graphs.cluster,
    e.Tree: graphs.tree,
    e.Iterate: loops.iterate,
}

# More selections of one relation than this go on as one. Views that each read the last twice would double them.
_MAX_SELECTIONS = 4


def find_contributors(root: Rel, reader: Reader) -> dict[str, Rel]:
    """For each source of a tree, the relation of its rows that went into the result."""
    ends = _Walk(root, reader).walk([(root, Selection())], lambda _: False)
    found = {}
    for name, source in name_sources(root).items():
        selections = [each for table, each in ends if isinstance(table, r.Name) and table.symbol == source.symbol]
        found[name] = require_repeatable(rows_in_any(source, list(dict.fromkeys(selections))))
    return found


class _Walk:
    def __init__(self, root: Rel, reader: Reader) -> None:
        self.reader = reader
        self.many_rows: set[Rel] = set()
        parts = list(postorder(root, reads))
        names = [each.parts[0] for each in parts if isinstance(each, r.Name)]
        names += [each.name or "" for each in parts if isinstance(each, r.Rename | e.Loop)]
        self._taken = {name.lower() for name in names}

    def fresh_name(self, stem: str) -> str:
        name = next(name for number in count(1) if (name := f"{stem}{number}").lower() not in self._taken)
        self._taken.add(name.lower())
        return name

    def walk(self, steps: Iterable[Step], ends_at: Callable[[Rel], bool]) -> list[Step]:
        pending: dict[Rel, dict[Selection, None]] = {}
        ends: list[Step] = []
        while True:
            for relation, selection in steps:
                if source_name(relation) or ends_at(relation):
                    ends.append((relation, selection))
                else:
                    pending.setdefault(relation, {})[selection] = None
            if not pending:
                return ends
            # The highest first, so that a relation has heard from all its readers.
            operator = max(pending, key=_height)
            if type(operator) not in RULES:
                hint = "keep its result with materialize, or ask about its inputs"
                raise AnalysisError(f"contributors cannot go through {op_of(operator)}", operator.span, hint)
            rule, selections = RULES[type(operator)], self._merge(operator, list(pending.pop(operator)))
            steps = [
                step
                for each in selections
                for step in select_by_keys(self, operator, each) or rule(self, operator, each)
            ]

    def _merge(self, relation: Rel, selections: list[Selection]) -> list[Selection]:
        if len(selections) <= _MAX_SELECTIONS or heading_of(relation).open:
            return selections
        key = identifying_columns(relation, self.reader)
        return [same_in(key, union_all([each.of(relation) for each in selections]), key)]


def _height(root: Rel) -> int:
    return derive_cached(root, "_levels", lambda each: 1 + max(map(_height, reads(each)), default=0), reads)

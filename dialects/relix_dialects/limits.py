"""The limits that servers set on the size of a query, and the measuring of translated SQL against them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from sqlglot import exp

from relix_dialects.checkpoints import checked, drain
from relix_dialects.portable import walk_scope


class Measure(StrEnum):
    """Something of which a query may have too much. Its value ends the reason that a plan gives."""

    COLUMNS = "results and sort keys in one SELECT"
    TABLES = "tables in one join"
    BRANCHES = "branches in one set operation"
    NESTING = "levels of subqueries"
    CTES = "named subqueries"
    COPIES = "copies of one view, as it plans a view again for each of its readers"
    WINDOWS = "windows in one SELECT"
    SORTS = "sorts or groupings"
    STAGES = "stages in one pipeline"
    DEPTH = "levels in one expression"
    ARGUMENTS = "arguments to a function"
    COALESCED = "arguments to COALESCE"
    PATTERN_BYTES = "bytes in a pattern"
    BYTES = "bytes in one query"


# The measures to which all the CTEs of a statement add.
OF_ALL_CTES = frozenset({Measure.CTES, Measure.COPIES, Measure.BYTES})

# The most that a server takes. What is left out has no limit.
Limits = Mapping[Measure, int]

# For a server that has refused a query over a limit that we could not foresee.
SIMPLE_QUERIES: Limits = {
    Measure.TABLES: 1,
    Measure.BRANCHES: 1,
    Measure.NESTING: 4,
    Measure.SORTS: 0,
    Measure.DEPTH: 32,
    Measure.BYTES: 100_000,
}
BARE_SCANS: Limits = {Measure.BYTES: 0}


def find_excess(size: Mapping[Measure, int], limits: Limits) -> Measure | None:
    return next((measure for measure, most in limits.items() if size.get(measure, 0) > most), None)


class _Size(NamedTuple):
    depth: int  # of an expression, down to its subqueries
    bytes: int  # nearly those of its text
    tables: int  # that it brings to a join around it, as servers merge a plain subquery into its reader
    nesting: int
    branches: int
    most: Mapping[Measure, int]  # of the measures that only some kinds of node have


_BYTES_PER_NODE = 4
_NOT_MERGED = ("group", "distinct", "limit", "offset")


class SqlMeasurer:
    """Measures the statements of one plan. They share most of their nodes, so each node is measured once."""

    def __init__(self, counts_copies: bool) -> None:
        self._counts_copies = counts_copies
        self._sizes: dict[int, tuple[_Size, exp.Expr]] = {}  # with the node, so that the id stays its own
        self._ctes: dict[str, _Size] = {}
        self._tables_read: dict[str, list[str]] = {}  # by each CTE

    def measure(self, statement: exp.Expr) -> dict[Measure, int]:
        ctes = {cte.alias: cte.this for cte in with_.expressions} if (with_ := statement.args.get("with_")) else {}
        for name, query in ctes.items():
            self._ctes[name] = self._size_of(query)
        size = self._size_of(statement)
        copies = self._count_copies(ctes) if ctes and self._counts_copies else 0
        return {**size.most, Measure.BYTES: size.bytes, Measure.NESTING: size.nesting, Measure.COPIES: copies}

    def _count_copies(self, ctes: Mapping[str, exp.Expr]) -> int:
        """The most copies of one CTE, if each were written out in the CTEs that read it."""
        copies: Counter[str] = Counter()
        for name, query in reversed(list(ctes.items())):
            if name not in self._tables_read:
                self._tables_read[name] = [each.name for each in checked(query.walk()) if type(each) is exp.Table]
            for read in self._tables_read[name]:
                copies[read] += copies[name] or 1
        return max(copies[name] for name in ctes)

    def _size_of(self, root: exp.Expr) -> _Size:
        sizes = self._sizes
        if id(root) in sizes:
            return sizes[id(root)][0]
        pending: list[tuple[exp.Expr, list[exp.Expr] | None]] = [(root, None)]
        for node, children in drain(pending):
            if children is not None:
                sizes[id(node)] = self._combine(node, [sizes[id(each)][0] for each in children]), node
            elif type(node) is exp.Column:  # the commonest by far
                length = 3 * _BYTES_PER_NODE + len((node.table + node.name).encode(errors="replace"))
                sizes[id(node)] = _Size(2, length, 0, 0, 1, {}), node
            elif id(node) not in sizes:
                children = list(node.iter_expressions())
                pending.append((node, children))
                pending += [(each, None) for each in children if id(each) not in sizes]
        return sizes[id(root)][0]

    def _combine(self, node: exp.Expr, parts: Sequence[_Size]) -> _Size:
        text = node.args.get("this")
        length = _BYTES_PER_NODE + (len(text.encode(errors="replace")) if isinstance(text, str) else 0)
        depth = tables = nesting = 0
        most: dict[Measure, int] = {}
        for part in parts:
            depth, length, nesting = max(depth, part.depth), length + part.bytes, max(nesting, part.nesting)
            if part.most:
                _raise_to(most, part.most)
        branches = 1
        if isinstance(node, exp.Table):
            cte = self._ctes.get(node.name) if isinstance(text, exp.Identifier) else None
            tables, nesting = (cte.tables, cte.nesting) if cte else (1, 0)
        elif isinstance(node, exp.From | exp.Join | exp.Subquery | exp.Lateral):
            tables = self._sizes[id(text)][0].tables
        elif isinstance(node, exp.SetOperation):
            tables, branches = max(each.tables for each in parts), sum(each.branches for each in parts)
            _raise_to(most, {Measure.BRANCHES: branches, Measure.DEPTH: depth})
            depth = 0
        elif isinstance(node, exp.Select):
            joined = sum(each.tables for each in parts)
            _raise_to(most, {Measure.TABLES: joined, Measure.DEPTH: depth, **_measure_select(node)})
            tables = 1 if any(map(node.args.get, _NOT_MERGED)) else max(joined, 1)
            depth, nesting = 0, nesting + 1
        elif isinstance(node, exp.Anonymous):
            _raise_to(most, {Measure.ARGUMENTS: len(parts)})
        elif isinstance(node, exp.Coalesce):
            _raise_to(most, {Measure.COALESCED: len(parts)})
        elif isinstance(node, exp.Like | exp.Glob):
            _raise_to(most, {Measure.PATTERN_BYTES: self._sizes[id(node.expression)][0].bytes})
        elif isinstance(node, exp.With):
            _raise_to(most, {Measure.CTES: len(parts)})
            nesting = 0  # each counts where it is read
        elif isinstance(node, exp.Order | exp.Group | exp.Distinct | exp.Window):
            _raise_to(most, {Measure.SORTS: 1})
        return _Size(depth + 1, length, tables, nesting, branches, most)


def _raise_to(most: dict[Measure, int], found: Mapping[Measure, int]) -> None:
    for measure, count in found.items():
        if count > most.get(measure, 0):
            most[measure] = count


def _measure_select(select: exp.Select) -> dict[Measure, int]:
    """A key that is no result takes a hidden column. A window is a result, or an operand of one."""
    results = [each.unalias() for each in select.expressions]
    computed = walk_scope(each for each in results if type(each) is not exp.Column)
    windows, keys = [each for each in computed if isinstance(each, exp.Window)], list[exp.Expr]()
    for holder in (select, *windows):
        keys += holder.args.get("partition_by") or ()
        keys += holder.args["group"].expressions if holder.args.get("group") else ()
        keys += (each.this for each in holder.args["order"].expressions) if holder.args.get("order") else ()
    hidden = set(map(id, keys)) - set(map(id, results))
    return {Measure.COLUMNS: len(results) + len(hidden), Measure.WINDOWS: len(windows)}

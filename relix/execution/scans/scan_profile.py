"""Scan profiles: the rows and times that DuckDB measured for its last statement."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from relix_dialects.portable import Expr
from relix_federation.core.local_tables import Workspace

# These read all of their input before they give a row, so a limit above one does not stop a scan below it.
_BLOCKING = ("ORDER_BY", "TOP_N", "GROUP_BY", "AGGREGATE", "WINDOW")


@dataclass(frozen=True)
class FinishedScan:
    read: str  # a table, or a list of files
    rows: int
    seconds: float
    bytes: int | None  # that were read from files
    is_whole: bool  # no limit can have stopped it

    def is_of(self, name: str) -> bool:
        return bool(name) and (self.read == name or self.read.startswith(f"{name}, "))


def start_profiling(workspace: Workspace) -> None:
    workspace.once("profiling", lambda: workspace.connection.execute("SET enable_profiling = 'no_output'"))


def names_read_by(query: Expr) -> set[str]:
    """The names that a scan in this query could have in a profile: a table's, or the first of a list of files."""
    found = query.find_all(exp.Table, exp.Literal)
    return {node.name for node in found if isinstance(node, exp.Table) or not node.index}


def finished_scans(workspace: Workspace, within_cap: bool) -> Iterator[FinishedScan]:
    """`within_cap` says that the outermost limit was not reached."""
    try:
        profile = json.loads(workspace.connection.get_profiling_information())
    except RecursionError:
        return
    times = profile.get("query", {})
    # Operators' times are summed over threads; each gets its share of the time that passed.
    share = min(1, times.get("total_time", 0) / (times.get("cpu_time") or 1))
    pending = [(each, False) for each in profile.get("operator", ())]
    while pending:
        operator, limited = pending.pop()
        kind, about = operator["type"], operator["extra_info"]
        if kind == "TABLE_SCAN":
            files = about.get("Filename(s)")
            read = about.get("Table", "").rpartition(".")[2] or (
                files if isinstance(files, str) else files and files[0]
            )
            seconds, size = operator["timing"] * share, operator.get("bytes_scanned")
            yield FinishedScan(read or "", operator["rows_scanned"], seconds, size, is_whole=not limited)
        is_blocking = not kind.startswith("STREAMING") and kind.endswith(_BLOCKING)
        limited = (kind.endswith("LIMIT") and not within_cap) or (limited and not is_blocking)
        within_cap = within_cap and not kind.endswith(("LIMIT", "TOP_N"))
        pending += [(child, limited) for child in reversed(operator.get("children", ()))]

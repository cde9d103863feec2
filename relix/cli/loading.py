"""`--into`: writes a query's rows to a table or a file, in place of printing them."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click

import relix
from relix.cli.terminal import Terminal
from relix_federation.files.writing.formulas import Formulas

_FILE = re.compile(r"\.(?:(csv|json|jsonl|ndjson)(?:\.gz)?|(parquet|xlsx))\Z", re.IGNORECASE)


def split_keys(given: Sequence[str], query: relix.Relation) -> list[str]:
    """The names in `--keys`. One with a comma in it is given by itself."""
    return [name.strip() for each in given for name in ([each] if each in query.schema().names else each.split(","))]


@dataclass(frozen=True)
class Destination:
    target: str
    mode: str | None
    keys: tuple[str, ...]
    evolve: bool
    where: str | None
    allow_delete_all: bool
    null: str | None
    formulas: Formulas

    def write(self, query: relix.Relation, terminal: Terminal) -> int:
        """Writes the rows, says so on standard error, and gives their number."""
        with warnings.catch_warnings(record=True, action="always", category=relix.RelixWarning) as caught:
            count = self._write_table(query) if self._is_table(query) else self._write_file(query)
        if not terminal.quiet:
            for each in caught or ():
                terminal.report(f"relix: warning: {each.message}")
            done = (
                count.summary() if isinstance(count, relix.WriteCount) else f"wrote {count:,} row{'s' * (count != 1)}"
            )
            terminal.report(f"relix: {done}")
        return count

    def _is_table(self, query: relix.Relation) -> bool:
        """`dw.json` is a table if `dw` is a connection; `./dw.json` is always a file."""
        if "/" in self.target or "\\" in self.target:
            return False
        with suppress(relix.AnalysisError):
            return bool(query.model.connection(self.target.partition(".")[0]))
        return False

    def _write_table(self, query: relix.Relation) -> int:
        return query.write_table(
            self.target,
            self.mode or "create",
            split_keys(self.keys, query),
            evolve=self.evolve,
            where=self.where,
            allow_delete_all=self.allow_delete_all,
        )

    def _write_file(self, query: relix.Relation) -> int:
        found = _FILE.search(self.target)
        if not found:
            raise click.UsageError(
                "--into takes a declared connection's table, or a file named .csv, .json, .jsonl, .parquet or .xlsx"
            )
        if self.keys or self.evolve or self.where or self.allow_delete_all or self.mode not in (None, "replace"):
            raise click.UsageError("a file is always replaced; --mode, --keys, --evolve and --where are for a table")
        path = self.target if "://" in self.target else Path(self.target).absolute()  # not beside the script
        match (found[1] or found[2]).lower():
            case "csv":
                return query.write_csv(path, nulls=self.null, formulas=self.formulas)
            case "parquet":
                return query.write_parquet(path)
            case "xlsx":
                return query.write_xlsx(path)
        return query.write_json(path)

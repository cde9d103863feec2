"""`--into`: writes a query's rows to a table, a file or a lake, in place of printing them."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import click

import relix
from relix.cli.terminal import Terminal
from relix_federation.files.writing.formulas import Formulas

_DELTA = "delta:"
_FILE = re.compile(r"\.(?:(csv|json|jsonl|ndjson)(?:\.gz)?|(parquet|xlsx))\Z", re.IGNORECASE)


def split_keys(given: Sequence[str], query: relix.Relation) -> list[str]:
    """The names in `--keys` or `--partition-by`. One with a comma in it is given by itself."""
    return [name.strip() for each in given for name in ([each] if each in query.schema().names else each.split(","))]


@dataclass(frozen=True)
class Destination:
    target: str
    mode: str | None
    keys: tuple[str, ...]
    partition_by: tuple[str, ...]
    evolve: bool
    where: str | None
    allow_delete_all: bool
    null: str | None
    formulas: Formulas

    def write(self, query: relix.Relation, terminal: Terminal) -> int:
        """Writes the rows, says so on standard error, and gives their number."""
        with warnings.catch_warnings(record=True, action="always", category=relix.RelixWarning) as caught:
            count = self._write_table(query) if self._is_table(query) else self._write_path(query)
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
        if self.partition_by:
            raise click.UsageError("--partition-by is for a folder or a Delta table, not a connection's table")
        return query.write_table(
            self.target,
            self.mode or "create",
            split_keys(self.keys, query),
            evolve=self.evolve,
            where=self.where,
            allow_delete_all=self.allow_delete_all,
        )

    def _write_path(self, query: relix.Relation) -> int:
        is_delta = self.target.lower().startswith(_DELTA)
        path = self.target[len(_DELTA) :] if is_delta else self.target
        if not path:
            raise click.UsageError("--into delta:PATH needs the table's path")
        if "://" not in path:
            path = os.path.join(os.getcwd(), path)  # not beside the script
        if not (is_delta or self.partition_by or path.endswith(("/", os.sep))):
            return self._write_file(query, path)
        if self.evolve or self.where or self.allow_delete_all:
            raise click.UsageError("--evolve, --where and --allow-delete-all are for a connection's table")
        partition_by = split_keys(self.partition_by, query)
        if is_delta:
            return query.write_delta(path, self.mode or "create", split_keys(self.keys, query), partition_by)
        if self.keys:
            raise click.UsageError("a folder has no keys; to upsert, write a Delta table: --into delta:PATH")
        if (found := _FILE.search(path)) and (found[1] or found[2]).lower() != "parquet":
            raise click.UsageError(f"--partition-by writes Parquet files, so --into names a folder, not {found[0]}")
        return query.write_parquet(path, partition_by=partition_by, mode=self.mode or "replace")

    def _write_file(self, query: relix.Relation, path: str) -> int:
        found = _FILE.search(path)
        if not found:
            raise click.UsageError(
                "--into takes a declared connection's table, or a file named .csv, .json, .jsonl, .parquet or .xlsx; "
                "or FOLDER/ or delta:PATH"
            )
        if self.keys or self.evolve or self.where or self.allow_delete_all or self.mode not in (None, "replace"):
            raise click.UsageError("a file is always replaced; --mode, --keys, --evolve and --where are for a table")
        match (found[1] or found[2]).lower():
            case "csv":
                return query.write_csv(path, nulls=self.null, formulas=self.formulas)
            case "parquet":
                return query.write_parquet(path)
            case "xlsx":
                return query.write_xlsx(path)
        return query.write_json(path)

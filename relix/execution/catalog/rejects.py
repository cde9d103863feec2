"""A file source's `rejects`, with all that its heading asks of a row."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from relix.algebra.heading import Column, Heading
from relix.algebra.symbols import FileTable
from relix.algebra.types import DURATION, STRING, TIMESTAMPTZ, Type, with_scalars_as
from relix.lowering.context import DuckDbSourceContext
from relix.lowering.functions.column_readers import read_column
from relix.lowering.representation import default_physical_type
from relix.syntax.render.statements import render_type
from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.portable import Expr, typed
from relix_dialects.types import ValueType
from relix_federation.core.errors import SourceError
from relix_federation.files.paths import URL
from relix_federation.files.rejects import ColumnRule, Rejects, read_limit
from relix_federation.files.rejects_file import RejectsFiles


def rejects_of(table: FileTable, options: Mapping[str, object], files: RejectsFiles) -> Rejects | None:
    """`options` are the source's or its connection's, with their placeholders filled."""
    most = read_limit(options)
    if (path := options.get("rejects")) is None:
        return None
    if URL.match(str(path)) or not path:
        raise SourceError("rejects must be the path of a file on this machine")
    rules = tuple(map(_rule_of, (table.as_declared or table.heading).columns))
    return Rejects(
        table.replace(heading=Heading(), as_declared=None), Path(table.base_dir, str(path)), most, rules, files
    )


def _rule_of(column: Column) -> ColumnRule:
    declared = column.sized or column.type
    # A duration that has months is read as text, and is no bad value.
    read_as = STRING if declared is DURATION else with_scalars_as(declared, TIMESTAMPTZ, STRING)
    check = partial(_check, declared=declared) if column.sized or read_as != declared else None
    return ColumnRule(column.name, default_physical_type(read_as), render_type(declared, str.upper), check)


def _check(value: Expr, type_: ValueType, declared: Type) -> Expr:
    context = DuckDbSourceContext(datetime.now(UTC), measured=True)
    checked = read_column(context, typed(value.copy(), type_, constant=False), declared, "it")
    translated: Expr = DUCKDB.translate(checked, {})
    return translated

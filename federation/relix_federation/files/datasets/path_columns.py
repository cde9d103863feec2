"""Path columns: those that have one value for each file, which are its partition's and its `filename`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.duckdb.templates import cast_to, column, fail, select
from relix_dialects.duckdb.text import display_text
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import Exact, Plain, ValueType
from relix_federation.core.local_tables import Workspace
from relix_federation.decoding.conversions import build_decoder
from relix_federation.decoding.failures import source_errors


@dataclass(frozen=True)
class PathColumn:
    """The values are a constant list: of texts as they are, or in a DuckDB variable once they have been decoded."""

    type: ValueType
    texts: Sequence[str | None]
    variable: str | None = None

    @staticmethod
    def decode(workspace: Workspace, texts: Sequence[str | None], declared: ValueType, label: str) -> PathColumn:
        if declared is Plain.STRING:
            return PathColumn(declared, texts)
        listed = select({"texts": _list_of(texts)}, fill("range(1)"))
        rows = fill("SELECT unnest(texts) AS v, unnest(range(length(texts))) AS n FROM $listed", listed=listed)
        with source_errors(f"{label}: "):
            decoder = build_decoder(workspace, select({"v": column("v")}, rows.copy()), Plain.STRING, declared, label)
            type_ = decoder.type
            if workspace.needs_stable_types and isinstance(type_, Exact) and type_.integer:
                type_ = Exact(19, integer=True)
            values = fill("SELECT list($value ORDER BY n) FROM $rows", value=decoder.read(column("v")), rows=rows)
            return PathColumn(type_, texts, _set_variable(workspace, values))

    def take(self, workspace: Workspace, numbers: Sequence[int]) -> PathColumn:
        """The column of only these files."""
        texts = [self.texts[number] for number in numbers]
        if self.variable is None:
            return PathColumn(self.type, texts)
        template = """SELECT list_select(getvariable($name), from_json($places, '["BIGINT"]'))"""
        values = fill(template, name=self.variable, places=json.dumps([number + 1 for number in numbers]))
        return PathColumn(self.type, texts, _set_variable(workspace, values))

    def at(self, number: Expr) -> Expr:
        # DuckDB drops a filter on a constant, and so does not expect it to thin out rows that pruning already has.
        number = fill("0") if len(set(self.texts)) == 1 else number
        values = _list_of(self.texts) if self.variable is None else fill("getvariable($name)", name=self.variable)
        return cast_to(fill("list_extract($values, $number + 1)", values=values, number=number), self.type)


def _list_of(texts: Sequence[str | None]) -> Expr:
    return fill("""from_json($texts, '["VARCHAR"]')""", texts=json.dumps(texts))


def _set_variable(workspace: Workspace, query: Expr) -> str:
    name = workspace.fresh_name()
    workspace.connection.execute(f"SET VARIABLE {name} = ({DUCKDB.print(query)})")
    return name


def check_agreement(name: str, value: Expr, type_: ValueType, own: Expr, own_type: ValueType, file: Expr) -> Expr:
    """A partition's value, or an error where a file holds another in the same column: pruning goes by the folder."""
    both_whole = all(isinstance(each, Exact) and not each.scale for each in (type_, own_type))
    folder_text, own_text = display_text(value.copy(), type_), display_text(own.copy(), own_type)
    a, b = (own.copy(), value.copy()) if own_type == type_ or both_whole else (own_text.copy(), folder_text.copy())
    failure = fail(
        file,
        f": the column {name} holds '",
        own_text,
        "', but its folder's name says '",
        fill("COALESCE($text, 'NULL')", text=folder_text),
        "'; move the rows to their folder, or rename the folders",
    )
    template = "CASE WHEN $own IS NULL OR $a = $b THEN $value ELSE $failure END"
    return fill(template, own=own, a=a, b=b, value=value, failure=failure)

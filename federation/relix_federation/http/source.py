"""An http source: its pages as a table."""

from __future__ import annotations

import json
import re
from functools import partial, reduce
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from relix_dialects.duckdb.templates import cast_to
from relix_dialects.portable import Expr
from relix_dialects.templates import fill, to_expression
from relix_dialects.types import ListOf, Plain, StructOf, ValueType
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, LocalTable, Workspace
from relix_federation.decoding import tagged_json
from relix_federation.decoding.data_paths import follow, parse_path
from relix_federation.decoding.decoders import map_values, unnest_values
from relix_federation.decoding.failures import source_errors
from relix_federation.decoding.records import parts_table, records_table
from relix_federation.files.json_source import load_json_values
from relix_federation.http.pages import fetch_pages
from relix_federation.http.request import Request


class HttpSource:
    def __init__(self, request: Request, heading: Declared | None) -> None:
        self._request = request
        self._heading = heading

    def heading(self, workspace: Workspace) -> Declared:
        raise SourceError(f"{self._request.shown} has no heading: each JSON record names its own fields")

    def row_count(self) -> int | None:
        return None

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        """`open` has read every page, and a value that does not fit names itself."""

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        request, place = self._request, f"{self._request.shown}: "
        with source_errors(place), workspace.scratch_folder() as folder:
            file = Path(folder, "responses.json")
            with file.open("w", encoding="utf-8") as kept:
                kept.writelines(f"{text}\n" for text in fetch_pages(request, self._body(columns)))
            values = load_json_values(workspace, file, split=False)
            for segment in parse_path(request.extract or "$", "extract"):
                values = map_values(values, partial(follow, segment=segment))
            records = unnest_values(map_values(values, _as_list))
            if columns is None:
                return records_table(workspace, records, None, place)
            parts = [partial(self._part, name=name) for name, _ in columns]
            return parts_table(workspace, records, columns, parts, place)

    def _path(self, name: str) -> list[str | int]:
        outputs = self._request.outputs
        return parse_path(outputs[name], "at") if name in outputs else [name]

    def _part(self, record: Expr, name: str) -> Expr:
        if name in self._request.inputs:
            sent = self._request.inputs[name]
            return (
                cast_to(exp.Null(), Plain.STRING) if sent is None else to_expression(json.dumps(tagged_json.key(sent)))
            )
        path = self._path(name)
        if not path or isinstance(path[0], int):
            raise SourceError(f"the path of the column {name} must start with a field's name")
        return reduce(follow, path[1:], tagged_json.part_named(record, path[0]))

    def _body(self, columns: Declared | None) -> str | None:
        """The request body: as declared; or for a POST with `extract` and a heading, a GraphQL query of the columns
        that are read.
        """
        request = self._request
        if request.body is not None or request.method != "POST" or request.extract is None or not self._heading:
            return request.body
        outputs = [each for each in self._heading if each[0] not in request.inputs]
        read = {name for name, _ in columns or ()}
        root = parse_path(request.extract, "extract")
        root = root[1:] if root[:1] == ["data"] else root
        selection: dict[str, Any] = {}
        for name, type_ in [each for each in outputs if each[0] in read] or outputs[:1]:
            _add_selection(selection, [*root, *self._path(name)], type_)
        return json.dumps({"query": _selection_text(selection)}, separators=(",", ":"))


def _as_list(value: Expr) -> Expr:
    template = "CASE WHEN starts_with($v, '[') THEN $elements ELSE list_value($v) END"
    return fill(template, v=value, elements=tagged_json.array_elements(value))


def _add_selection(selection: dict[str, Any], path: list[str | int], type_: ValueType) -> None:
    for name in (segment for segment in path if isinstance(segment, str)):
        if not re.fullmatch("[_A-Za-z][_0-9A-Za-z]*", name):
            raise SourceError(f"'{name}' is not a GraphQL name; give the query as the source's body")
        selection = selection.setdefault(name, {})
    while isinstance(type_, ListOf):
        type_ = type_.element
    for name, inner in type_.fields if isinstance(type_, StructOf) else ():
        _add_selection(selection, [name], inner)


def _selection_text(selection: dict[str, Any]) -> str:
    words: list[str] = []
    pending: list[Any] = [selection]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            words.append(part)
        elif part:
            pending += reversed(["{", *(each for entry in part.items() for each in entry), "}"])
    return " ".join(words)

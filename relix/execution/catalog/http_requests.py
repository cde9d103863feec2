"""From an http source's declaration to the request that one scan sends."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import quote

from relix.algebra.http_tables import HttpColumn, HttpTable
from relix.algebra.scalars import Argument
from relix.algebra.symbols import Setting, SettingCall, SettingMap
from relix.algebra.values import display
from relix.errors import QueryExecutionError
from relix.execution.catalog.confinement import check_origin
from relix.execution.catalog.placeholders import Placeholders
from relix_dialects.portable import Expr, constant_of, is_literal
from relix_federation.core.errors import SourceError
from relix_federation.http.request import Paging, Request
from relix_federation.http.secrecy import shown_url

Fill = Callable[[str], str]


def bind_arguments(table: HttpTable, arguments: Mapping[tuple[str, str], Expr]) -> HttpTable:
    """The source with the present values of a LATERAL's arguments as its inputs."""
    sent = dict(table.sent)
    for name, value in table.sent:
        if isinstance(value, Argument):
            given = arguments.get(value.key)
            if given is None or not is_literal(given):
                message = "takes an exact value from one LATERAL, but none that is a float or from a nested LATERAL"
                raise QueryExecutionError(f"the input column {name} of {table.name} {message}")
            sent[name] = display(constant_of(given))
    return table.replace(sent=tuple(sent.items()))


def request_of(table: HttpTable, placeholders: Placeholders, is_sandboxed: bool) -> Request:
    fill = partial(placeholders.fill, declaration=f"source '{table.name}'")
    options = dict(table.options)
    headers = [(name, fill(str(value))) for name, value, _ in _entries(options.get("headers"))]
    login, key, credential = None, [], ""
    match options.get("auth"):
        case SettingCall("bearer", (str(credential),)):
            headers.append(("Authorization", f"Bearer {fill(credential)}"))
        case SettingCall("basic", (str(user), str(credential))):
            login = fill(user), fill(credential)
        case SettingCall("apikey", (str(name), str(credential))):
            headers.append((name, fill(credential)))
        case SettingCall("apikey", (SettingCall("query", (str(name),)), str(credential))):
            key.append((name, fill(credential)))

    url, paging = fill(table.path), _paging(options.get("pages"))
    if is_sandboxed:
        check_origin(table, url)
    parameters = _page_parameters(options.get("paginate"), table.most_rows, paging)
    inputs = {each.name: _input_value(table, each, fill) for each in table.columns if each.is_input}
    for column in table.columns:
        place, name = column.destination
        if (value := inputs.get(column.name)) is None:
            continue
        if place == "path":
            url = url.replace(f"{{{name}}}", _path_segment(column, value, is_sandboxed))
        else:
            (headers if place == "header" else parameters).append((name, value))

    method, body = options["method"], options.get("body")
    assert isinstance(method, SettingCall)
    return Request(
        url,
        shown_url(table.path),
        method.word,
        headers,
        login,
        key,
        parameters,
        None if body is None else fill(str(body)),
        _extract(options.get("extract"), fill),
        paging,
        table.most_rows,
        outputs={each.name: fill(each.at) for each in table.columns if each.at is not None},
        inputs=inputs,
        secrets=[fill(credential), *placeholders.values_in([table.path, table.options, table.columns])],
    )


def _entries(block: Setting | None) -> tuple[tuple[str, str | SettingCall, int | None], ...]:
    return block.entries if isinstance(block, SettingMap) else ()


def _page_parameters(block: Setting | None, most_rows: int | None, paging: Paging | None) -> list[tuple[str, str]]:
    parameters = []
    for entry, place, value in _entries(block):
        if entry.lower() == "limit" and most_rows:
            # Where more pages can be had, none needs to be larger than the declared size.
            value = min(most_rows, value) if paging and value else most_rows
        if isinstance(place, SettingCall) and value is not None:
            parameters.append((str(place.parts[0]), str(value)))
    return parameters


def _paging(pages: Setting | None) -> Paging | None:
    match pages:
        case SettingCall("next", (str(path),)):
            return Paging("next", path=path)
        case SettingCall(kind, (SettingCall(place, (str(name),)), *path)):
            return Paging(kind, name, "".join(map(str, path)), in_body=place == "body")
        case SettingCall(kind):
            return Paging(kind)
    return None


def _extract(extract: Setting | None, fill: Fill) -> str | None:
    if isinstance(extract, SettingCall) and extract.word == "csv":
        raise SourceError("an http source reads JSON; for a CSV file, declare a csv connection with a url")
    return fill(str(extract.parts[0])) if isinstance(extract, SettingCall) else None


def _input_value(table: HttpTable, column: HttpColumn, fill: Fill) -> str | None:
    value = dict(table.sent).get(column.name)
    if value is None and column.default is not None:
        return fill(column.default)
    if value is None and (column.required or column.destination[0] == "path"):
        raise SourceError(f"the input column {column.name} needs a value: write σ {column.name} = … ({table.name})")
    return None if value is None else str(value)


def _path_segment(column: HttpColumn, value: str, is_sandboxed: bool) -> str:
    # Some servers and proxies decode a slash before they resolve the path.
    if value in ("", ".", "..") or (is_sandboxed and re.search(r"[/\\]|%(2[ef5]|5c)|^\.\.;", value, re.IGNORECASE)):
        raise SourceError(f"the input column {column.name} cannot be '{value}': the URL would lead elsewhere")
    return quote(value, safe="")

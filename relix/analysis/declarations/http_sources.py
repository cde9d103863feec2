"""The symbol of an http source."""

from __future__ import annotations

from collections.abc import Iterator

from relix.algebra.heading import Heading
from relix.algebra.http_tables import HttpColumn, HttpTable
from relix.algebra.statements import SourceDeclaration
from relix.algebra.symbols import SettingCall, SettingMap
from relix.algebra.types import ScalarType, SizedNumber
from relix.errors import AnalysisError
from relix_federation.core.errors import SourceError
from relix_federation.http.request import check_headers


def http_table(source: SourceDeclaration, heading: Heading) -> HttpTable:
    options = dict(source.options)
    url = str(options.pop("url"))
    columns = tuple(each.http or HttpColumn(each.name) for each in source.schema or ())
    table = HttpTable(source.name, heading, "http", url, "", tuple(options.items()), columns=columns)
    if options["method"] == SettingCall("QUERY") and "body" not in options:
        raise AnalysisError(f"{source.name} has the method QUERY, which needs a body", source.span)
    for field, column in zip(source.schema or (), columns, strict=True):
        place, name = column.destination
        if column.is_input and not isinstance(field.type, ScalarType | SizedNumber):
            raise AnalysisError(f"the input column {field.name} cannot be a struct or an array", field.span)
        if column.is_input and place == "path" and f"{{{name}}}" not in url and "${" not in url:
            raise AnalysisError(f"the url of {source.name} has no {{{name}}} for the column {field.name}", field.span)
    try:
        check_headers(list(_headers(table)))
    except SourceError as error:
        raise AnalysisError(f"in {source.name}, {error}", source.span) from None
    return table


def _headers(table: HttpTable) -> Iterator[tuple[str, str]]:
    for _, value in table.options:
        match value:
            case SettingMap(entries):
                yield from ((name, text) for name, text, _ in entries if isinstance(text, str))
            case SettingCall("bearer", (str(token),)):
                yield "Authorization", token
            case SettingCall("basic"):
                yield "Authorization", ""
            case SettingCall("apikey", (str(name), str(key))):
                yield name, key
    for column in table.columns:
        place, name = column.destination
        if column.is_input and place == "header":
            yield name, column.default or ""

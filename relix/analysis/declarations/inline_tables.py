"""Gives the cells of an inline table their types, and counts them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from relix.algebra.heading import Column, Heading
from relix.algebra.intervals import read_interval
from relix.algebra.statements import Field, TableDeclaration
from relix.algebra.symbols import InlineTable, Statistics
from relix.algebra.types import (
    ANY,
    BOOLEAN,
    DURATION,
    NUMBER,
    STRING,
    TIMESTAMP,
    TIMESTAMPTZ,
    ScalarType,
    SizedNumber,
    Type,
    without_sizes,
)
from relix.algebra.values import Value, display, parse_value
from relix.analysis.declarations.sources import declared_heading
from relix.errors import AnalysisError, did_you_mean
from relix_dialects.checkpoints import checked

_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_NULLS = ("", "⊥", "null")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def inline_table(table: TableDeclaration) -> InlineTable:
    declared = _declared_fields(table)
    columns, values = [], []
    for position, name in enumerate(table.header):
        cells = [None if row[position].lower() in _NULLS else row[position] for row in checked(table.rows)]
        numeric = all(cell is None or _NUMBER.fullmatch(cell) for cell in cells)
        field = declared.get(name.lower()) or Field(name, NUMBER if numeric else STRING)
        column, read = (
            Column.declared(name, field.type),
            [_value(cell, field, row) for row, cell in enumerate(checked(cells), 1)],
        )
        if field.type is DURATION and any(isinstance(each, str) for each in read):
            column, read = replace(column, parsed=DURATION), [None if each is None else display(each) for each in read]
        columns.append(column)
        values.append(read)
    rows = tuple(zip(*values, strict=True))
    return InlineTable(table.name, Heading(tuple(columns)), rows, statistics=_statistics(columns, values))


def _declared_fields(table: TableDeclaration) -> dict[str, Field]:
    if table.schema is None:
        return {}
    declared_heading(table)
    for field in table.schema:
        if field.name.lower() not in map(str.lower, table.header):
            hint = did_you_mean(field.name, table.header)
            raise AnalysisError(f"the header of {table.name} has no column '{field.name}'", field.span, hint)
        if field.type is ANY or not isinstance(field.type, ScalarType | SizedNumber):
            raise AnalysisError(f"a column of an inline table cannot be declared {field.type}", field.span)
        if field.http:
            raise AnalysisError("a column of an inline table takes a type only, with no binding or flag", field.span)
    return {field.name.lower(): field for field in table.schema}


def _value(cell: str | None, field: Field, row: int) -> Value:
    try:
        return None if cell is None else value_of_text(cell, without_sizes(field.type))
    except ValueError as reason:
        message = f"'{cell}' in row {row} of column '{field.name}' is not a {field.type}"
        raise AnalysisError(message, field.span, str(reason) or None) from None


def value_of_text(text: str, type_: Type) -> Value:
    """Parses text as a type, or raises ValueError, perhaps with a hint. As ANY, text is a number if it reads as one.

    A value with an offset or months is checked, and stays text.
    """
    if type_ in (NUMBER, ANY) and _NUMBER.fullmatch(text):
        if re.search("[eE][+-]?0*[1-9][0-9]{3}", text):
            raise ValueError("A number has at most 38 digits; to keep it as text, declare the column as STRING")
        return Decimal(text)
    if type_ in (STRING, ANY):
        return text
    if type_ is BOOLEAN and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if not isinstance(type_, ScalarType) or type_ in (NUMBER, BOOLEAN):
        raise ValueError
    if type_ is DURATION:
        return length if isinstance(length := read_interval(text), timedelta) else display(length)
    if type_ is TIMESTAMPTZ:
        return display(parse_value(type_, text))
    return parse_value(type_, text.replace(" ", "T", 1) if type_ is TIMESTAMP else text)


def _statistics(heading: Sequence[Column], columns: Sequence[Sequence[Value]]) -> Statistics:
    count, names = len(columns[0]), [each.name for each in heading]
    distinct = {name: len(set(values) - {None}) for name, values in zip(names, columns, strict=True)}
    nulls = {name: values.count(None) for name, values in zip(names, columns, strict=True)}
    # Different texts may spell equal values.
    keys = tuple((each.name,) for each in heading if count and distinct[each.name] == count and not each.parsed)
    return Statistics(count, keys, distinct, nulls)

"""Puts a generated table where the local engine reads it: inline or in a file."""

import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from tests.properties.generator.data import exact, fraction_digits, integer_widths, number_digits
from tests.properties.reference.expressions import listed, quoted
from tests.properties.reference.values import (
    ANY,
    BINARY,
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    display,
)

# Arrow's units of time, and the digits of a second that each holds.
UNITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def schema_text(table):
    """`{ id: NUMBER, … }`, as a source declares it."""
    return "{ " + listed(f"{quoted(name)}: {column_type}" for name, column_type in table.columns) + " }"


def arrow_table(table, random):
    """Each column takes one of the types that hold its values."""
    columns = {}
    for position, (name, column_type) in enumerate(table.columns):
        values = [row[position] for row in table.rows]
        chosen = random.choice(_arrow_types(column_type, [exact(value) for value in values if value is not None]))
        is_integer = pa.types.is_integer(chosen)
        columns[name] = pa.array([int(v) if is_integer and v is not None else v for v in values], chosen)
    return pa.table(columns)


def _arrow_types(column_type, values):
    if column_type == NUMBER:
        whole, places = number_digits(values)
        names = [f"int{bits}" for bits in integer_widths(values, (8, 16, 32, 64), signed=True)]
        names += [f"uint{bits}" for bits in integer_widths(values, (8, 16, 32, 64), signed=False)]
        return [*map(pa.type_for_alias, names), pa.decimal128(whole + places or 1, places)]
    if column_type in (TIME, TIMESTAMP, DURATION):
        units = [unit for unit, digits in UNITS.items() if digits >= fraction_digits(values)]
        if column_type == TIME:
            return [pa.time32(unit) if UNITS[unit] <= 3 else pa.time64(unit) for unit in units]
        return [pa.timestamp(unit, "UTC") if column_type == TIMESTAMP else pa.duration(unit) for unit in units]
    texts = [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())]
    return {STRING: texts, BINARY: [pa.binary(), pa.large_binary()], BOOLEAN: [pa.bool_()], DATE: [pa.date32()]}[
        column_type
    ]


def store(session, table, folder, random):
    """Declares `table` in a form, picked at random, that can hold its values."""
    texts = [value for row in table.rows for value in row if isinstance(value, str)]
    forms = [_parquet, _csv] if all(texts) else [_parquet]
    if all(text and text == text.strip() and text.isprintable() and '"' not in text for text in texts):
        forms += [_inline] * 2
    form = _json if any(column_type == ANY for _, column_type in table.columns) else random.choice([*forms, _json])
    form(session, table, folder / table.name, random)
    return form.__name__.lstrip("_")


def _cell(value):
    return "" if value is None else "0x" if value == b"" else display(exact(value))


def _inline(session, table, path, random):
    lines = [[name for name, _ in table.columns], *(map(_cell, row) for row in table.rows)]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    session.define(f"{table.name} := [\n{body}] schema {schema_text(table)};")


def _csv(session, table, path, random):
    def field(value):
        return '"' + value.replace('"', '""') + '"' if isinstance(value, str) else _cell(value)

    # A row of NULLs alone would be taken for an empty line.
    lines = [[*(name for name, _ in table.columns), "line"], *([*map(field, row), "1"] for row in table.rows)]
    path.write_text("".join(",".join(line) + "\n" for line in lines), "utf-8", newline="")
    session.define(f'source {table.name} from csv("{path}") {{ header: true, schema: {schema_text(table)} }};')


def _parquet(session, table, path, random):
    pq.write_table(arrow_table(table, random), path)
    session.define(f'source {table.name} from parquet("{path}");')


def _json(session, table, path, random):
    names = [name for name, _ in table.columns]
    # Every other document leaves its NULLs out.
    documents = [
        {name: value for name, value in zip(names, row, strict=True) if value is not None or position % 2}
        for position, row in enumerate(table.rows)
    ]
    path.write_text(json_text(documents), "utf-8")
    options = "" if table.documents else f"{{ schema: {schema_text(table)} }}"
    session.define(f'source {table.name} from json("{path}") {options};')


def json_text(value):
    """Numbers keep all their digits, and times are text."""
    match value:
        case list():
            return f"[{listed(map(json_text, value))}]"
        case dict():
            return "{" + listed(f"{json.dumps(name)}: {json_text(field)}" for name, field in value.items()) + "}"
        case Decimal():
            return _cell(value)
        case None | bool() | int():
            return json.dumps(value)
    return json.dumps(display(value))

"""Puts a generated table where the local engine reads it: inline or in a file."""

import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from tests.properties.generator.data import exact
from tests.properties.reference.expressions import listed, quoted
from tests.properties.reference.values import (
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    STRING,
    TIME,
    TIMESTAMP,
    display,
    places_of,
)

ARROW_TYPES = {
    STRING: pa.string(),
    BOOLEAN: pa.bool_(),
    DATE: pa.date32(),
    TIME: pa.time64("us"),
    TIMESTAMP: pa.timestamp("us", "UTC"),
    DURATION: pa.duration("us"),
}


def schema_text(table):
    """`{ id: NUMBER, … }`, as a source declares it."""
    return "{ " + listed(f"{quoted(name)}: {column_type}" for name, column_type in table.columns) + " }"


def arrow_table(table):
    """Numbers take the narrowest type that holds them."""
    columns = {}
    for position, (name, column_type) in enumerate(table.columns):
        values = [row[position] for row in table.rows]
        if column_type == NUMBER:
            columns[name] = _arrow_numbers(values)
        else:
            columns[name] = pa.array(values, ARROW_TYPES[column_type])
    return pa.table(columns)


def _arrow_numbers(values):
    numbers = [exact(value) for value in values if value is not None]
    places, largest = max(map(places_of, numbers), default=0), int(max(map(abs, numbers), default=0))
    if places:
        return pa.array(values, pa.decimal128(len(str(largest)) + places, places))
    return pa.array([None if v is None else int(v) for v in values], pa.int32() if largest < 2**31 else pa.int64())


def store(session, table, folder, random):
    """Declares `table` in a form, picked at random, that can hold its values."""
    texts = [value for row in table.rows for value in row if isinstance(value, str)]
    forms = [_parquet, _csv] if all(texts) else [_parquet]
    if all(text and text == text.strip() and text.isprintable() and '"' not in text for text in texts):
        forms += [_inline] * 2
    form = _json if table.documents else random.choice(forms)
    form(session, table, folder / table.name)
    return form.__name__.lstrip("_")


def _cell(value):
    return "" if value is None else display(exact(value))


def _inline(session, table, path):
    lines = [[name for name, _ in table.columns], *(map(_cell, row) for row in table.rows)]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    session.define(f"{table.name} := [\n{body}] schema {schema_text(table)};")


def _csv(session, table, path):
    def field(value):
        return '"' + value.replace('"', '""') + '"' if isinstance(value, str) else _cell(value)

    # A row of NULLs alone would be taken for an empty line.
    lines = [[*(name for name, _ in table.columns), "line"], *([*map(field, row), "1"] for row in table.rows)]
    path.write_text("".join(",".join(line) + "\n" for line in lines), "utf-8", newline="")
    session.define(f'source {table.name} from csv("{path}") {{ header: true, schema: {schema_text(table)} }};')


def _parquet(session, table, path):
    pq.write_table(arrow_table(table), path)
    session.define(f'source {table.name} from parquet("{path}");')


def _json(session, table, path):
    names = [name for name, _ in table.columns]
    # Every other document leaves its NULLs out.
    documents = [
        {name: value for name, value in zip(names, row, strict=True) if value is not None or position % 2}
        for position, row in enumerate(table.rows)
    ]
    path.write_text(json.dumps(documents, default=_json_number), "utf-8")
    session.define(f'source {table.name} from json("{path}");')


def _json_number(number: Decimal):
    return int(number) if number == int(number) else float(number)

"""Checks that each Parquet file in a folder reads as pyarrow reads it.

python -m tests.federation.files.parquet_corpus FOLDER
"""

import math
import sys
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import relix
from relix.algebra.values import display

MOST_REFUSED = 2


def expected_value(value, type_):
    """pyarrow's value as the language has it: a map is a struct, and a 32-bit float the double of its shortest text."""
    type_ = getattr(type_, "storage_type", type_)
    if value is None:
        return None
    if pa.types.is_map(type_):
        return {display(key): expected_value(item, type_.item_type) for key, item in value}
    if pa.types.is_struct(type_):
        return {field.name: expected_value(value[field.name], field.type) for field in type_}
    if isinstance(value, list):
        return [expected_value(each, type_.value_type) for each in value]
    if type_ == pa.float32():
        return float(pa.scalar(value, type_).cast(pa.string()).as_py())
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and not value.tzinfo else value


def is_same(found, expected):
    if isinstance(found, list) and isinstance(expected, list):
        return len(found) == len(expected) and all(map(is_same, found, expected))
    if isinstance(found, dict) and isinstance(expected, dict):
        return list(found) == list(expected) and is_same(list(found.values()), list(expected.values()))
    if isinstance(found, float) and isinstance(expected, float):
        return repr(found) == repr(expected) or (math.isnan(found) and math.isnan(expected))
    return found == expected


def find_differences(file):
    """The first difference in each column. A file that is refused raises a RelixError."""
    table = pq.read_table(file)
    with relix.open(env={}) as db:
        rows = [tuple(row) for row in db.read_parquet(file).to_list()]
    if len(rows) != table.num_rows or any(len(row) != table.num_columns for row in rows):
        yield f"{len(rows)} rows, where pyarrow has {table.num_rows} of {table.num_columns} columns"
        return
    for position, field in enumerate(table.schema):
        for number, (row, value) in enumerate(zip(rows, table.column(position).to_pylist(), strict=True), 1):
            if not is_same(row[position], expected := expected_value(value, field.type)):
                yield f"{field.name} ({field.type}), row {number}: {row[position]!r:.150}, not {expected!r:.150}"
                break


def main(folder):
    files, wrong, refused = sorted(Path(folder).absolute().glob("*.parquet")), 0, 0
    for file in files:
        try:
            problems = list(find_differences(file))
            wrong += bool(problems)
        except relix.RelixError as error:
            problems = [f"refused: {error}"]
            refused += 1
        for problem in problems:
            print(f"{file.name}: {problem}")
    print(f"{len(files)} files: {wrong} read wrongly, {refused} refused")
    return not files or wrong > 0 or refused > MOST_REFUSED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Holds every way to get a relation's rows to the values of `to_list`. Files are read by readers that are not ours."""

import csv
import io
import json
import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl.utils.escape import unescape

import relix
from relix.cli.output.formats import OutputFormat
from relix.cli.output.printing import print_rows

NUMBERS = (int, float, Decimal)
# What each terminal may refuse, by the words of its message.
REFUSALS = {
    "json": "JSON cannot write",
    "jsonl": "JSON cannot write",
    "xlsx": "a cell (holds|cannot hold)",
    "csv": "nulls=",
}
DURATION = re.compile(r"PT(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?")


def kind_of(value):
    return "number" if type(value) in NUMBERS else tuple(value) if type(value) is dict else type(value)


def is_same(expected, got):
    if kind_of(expected) != kind_of(got) or (type(expected) is float) != (type(got) is float):
        return False
    if isinstance(expected, list | dict):
        return all_parts(is_same, expected, got)
    return expected == got or (expected != expected and got != got)


def all_parts(agrees, expected, got):
    if kind_of(expected) != kind_of(got) or len(expected) != len(got):
        return False
    return all(map(agrees, *(each.values() if isinstance(each, dict) else each for each in (expected, got))))


def is_text_of(expected, text):
    match expected:
        case _ if not isinstance(text, str):
            return False
        case None:
            return text == ""
        case bool():
            return text == str(expected).lower()
        case float():
            return is_same(expected, float(text))
        case int() | Decimal():
            return expected == Decimal(text)
        case bytes():
            return text == expected.hex()
        case date() | time():
            return expected == type(expected).fromisoformat(text)
        case timedelta():
            hours, minutes, seconds = map(Decimal, DURATION.fullmatch(text).groups("0"))
            return expected == timedelta(microseconds=int(((hours * 60 + minutes) * 60 + seconds) * 10**6))
        case list() | dict():
            return is_json_of(expected, parse_json(text))
    return expected == text


def parse_json(text):
    return json.loads(text, parse_float=Decimal, parse_int=Decimal)


def is_json_of(expected, got):
    match expected:
        case list() | dict():
            return all_parts(is_json_of, expected, got)
        case float() if not math.isfinite(expected):
            return is_text_of(expected, str(got))
        case None | bool():
            return got is expected
        case int() | float() | Decimal():
            return isinstance(got, Decimal) and is_text_of(expected, str(got))
    return is_text_of(expected, got)


def is_printed(expected, text):
    """The command prints a nested value as its display text, which is for people."""
    return text[:1] in "[{" if isinstance(expected, list | dict) else is_text_of(expected, text)


def in_arrow(values):
    """The test for a column of Arrow. Only values that differ in kind are JSON text; a missing key is NULL."""
    values = [each for each in values if each is not None]
    names = {name for each in values if isinstance(each, dict) for name in each}
    kinds = {dict if names and isinstance(each, dict) else kind_of(each) for each in values}
    if len(kinds) > 1 or kinds == {()}:
        return lambda expected, got: got is None if expected is None else is_json_of(expected, parse_json(got))
    if kinds == {list}:
        element = in_arrow(part for each in values for part in each)
        return lambda expected, got: got is None if expected is None else all_parts(element, expected, got)
    if values and isinstance(values[0], dict):
        fields = {name: in_arrow(each.get(name) for each in values) for name in names}
        return lambda expected, got: (
            got is None
            if expected is None
            else set(got or ()) == names and all(fields[name](expected.get(name), got[name]) for name in names)
        )
    return is_same


def is_cell_of(expected, cell):
    """`cell` is the raw value: openpyxl would round a time to milliseconds."""
    if isinstance(cell, str):
        return type(expected) not in (*NUMBERS, bool, type(None)) and is_text_of(expected, unescape(cell))
    if expected is None or cell is None or isinstance(expected, bool):
        return cell is expected
    if isinstance(expected, NUMBERS):
        return expected == (float(cell) if isinstance(expected, float) else Decimal(repr(cell)))
    span = timedelta(microseconds=round(Decimal(cell) * 86_400_000_000))
    if isinstance(expected, timedelta):
        return expected == span
    moment = datetime(1899, 12, 30, tzinfo=UTC) + span
    return expected in (moment, moment.date(), moment.time())


def from_rows(names, rows):
    return list(names), rows, lambda values: is_same


def from_arrow(table):
    return table.column_names, list(zip(*(each.to_pylist() for each in table.columns), strict=True)), in_arrow


def from_text(text, agrees, **dialect):
    names, *rows = csv.reader(io.StringIO(text, newline=""), **dialect)
    return names or [""], [row or [""] for row in rows], lambda values: agrees


def from_objects(objects):
    return list(objects[0]) if objects else None, [list(each.values()) for each in objects], lambda values: is_json_of


def from_json_lines(text):
    return from_objects([parse_json(line) for line in text.split("\n")[:-1]])


def from_tsv(text):
    def unescaped(field):
        return re.sub(r"\\(.)", lambda found: {"t": "\t", "n": "\n", "r": "\r", "\\": "\\"}[found[1]], field)

    names, *rows = ([*map(unescaped, line.split("\t"))] for line in text.split("\n")[:-1])
    return names, rows, lambda values: is_printed


def from_workbook(path):
    book = openpyxl.load_workbook(path, read_only=True)
    book._date_formats = book._timedelta_formats = set()
    names, *rows = book.active.values
    book.close()
    return list(map(unescape, names)), [[*row, *[None] * (len(names) - len(row))] for row in rows], lambda _: is_cell_of


class Printed(list):
    """Takes the terminal's place."""

    def write(self, lines, bold=0):
        self.extend(f"{line}\n" for line in lines)


def terminals(relation, folder, count):
    """For each terminal, a function that gives its names, its rows, and what makes the test for a column."""

    def written(name, **options):
        write = getattr(relation, f"write_{name.removesuffix('l')}")
        assert write(folder / f"out.{name}", **options) == count
        return folder / f"out.{name}"

    def printed(format):
        print_rows(relation, OutputFormat(format, formulas="keep"), lines := Printed())
        return "".join(lines)

    def ran():
        result = relation.run()
        return from_rows(result.schema.names, result.rows)

    def streamed():
        rows = list(relation.stream())
        return list(rows[0].as_dict()) if rows else None, rows, lambda values: is_same

    return {
        "run": ran,
        "stream": streamed,
        "to_arrow": lambda: from_arrow(relation.to_arrow()),
        "to_batches": lambda: from_arrow(relation.to_batches().read_all()),
        "__arrow_c_stream__": lambda: from_arrow(pa.table(relation)),
        "to_pandas": lambda: from_arrow(pa.Table.from_pandas(relation.to_pandas(), preserve_index=False)),
        "to_polars": lambda: from_arrow(relation.to_polars().to_arrow()),
        "parquet": lambda: from_arrow(pq.read_table(written("parquet"))),
        "csv": lambda: from_text(written("csv", formulas="keep").read_bytes().decode(), is_text_of),
        "json": lambda: from_objects(parse_json(written("json").read_bytes())),
        "jsonl": lambda: from_json_lines(written("jsonl").read_bytes().decode()),
        "xlsx": lambda: from_workbook(written("xlsx")),
        "-o csv": lambda: from_text(printed("csv"), is_printed),
        "-o tsv": lambda: from_tsv(printed("tsv")),
        "-o json": lambda: from_objects(parse_json(printed("json"))),
        "-o ndjson": lambda: from_json_lines(printed("ndjson")),
    }


def are_same_rows(expected, got, tests, ordered):
    def is_same_row(wanted, row):
        try:
            return all(test(a, b) for test, a, b in zip(tests, wanted, row, strict=True))
        except (ValueError, TypeError, ArithmeticError, AttributeError):  # it cannot even be read as that kind
            return False

    left = list(got)
    for wanted in expected:
        place = next((i for i, row in enumerate(left[:1] if ordered else left) if is_same_row(wanted, row)), None)
        if place is None:
            return False
        del left[place]
    return not left


def disagreements(relation, folder, ordered, choose):
    """What each terminal gives that `to_list` does not. `choose` picks among their names."""
    expected = relation.to_list()
    wanted_names = list(expected[0].as_dict()) if expected else list(relation.run().schema.names)
    columns = [[row[position] for row in expected] for position in range(len(wanted_names))]
    found = {}
    readers = terminals(relation, folder, len(expected))
    chosen = choose([*readers, "count", "scalar"])
    for name in filter(readers.get, chosen):
        try:
            names, rows, make_test = readers[name]()
        except relix.RelixError as error:
            if not (name in REFUSALS and re.search(REFUSALS[name], str(error))):
                found[name] = error
            continue
        if names not in (None, wanted_names) or not are_same_rows(expected, rows, [*map(make_test, columns)], ordered):
            found[name] = names, rows
    if "count" in chosen and (count := relation.count()) != len(expected):
        found["count"] = count
    if "scalar" in chosen and expected and ordered:
        value = relation.limit(1).project(wanted_names[-1]).scalar()
        if not is_same(expected[0][-1], value):
            found["scalar"] = value
    return {"expected": expected, **found} if found else {}

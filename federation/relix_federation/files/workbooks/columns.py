"""A column of cells as a column of one type."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.duckdb.nanoseconds import restore_nanoseconds
from relix_dialects.duckdb.templates import cast_to, field, select, struct
from relix_dialects.duckdb.text import display_text
from relix_dialects.portable import Expr, identifier
from relix_dialects.templates import fill
from relix_dialects.types import FLOAT_DIGITS, IN_NANOSECONDS, KINDS, MAX_DIGITS, Mixed, Plain, ValueType, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.decoding import texts
from relix_federation.decoding.decoders import VALUE, Decoder
from relix_federation.decoding.scalars import NO_MONTHS, measured_type, too_wide_message
from relix_federation.files.csv.inference import number_pattern
from relix_federation.files.csv.odd_rows import is_total
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.spellings import CURRENCY, candidate_spellings
from relix_federation.files.workbooks.cells import ERROR, Cells, to_text
from relix_federation.files.workbooks.tables import UNCOMPUTED, SheetTable

# A date may be a timestamp at midnight, and a time a short duration. A date of 0 or less comes as a time.
_COMMON_TYPES = {
    frozenset({Plain.DATE, Plain.TIMESTAMP}): Plain.TIMESTAMP,
    frozenset({Plain.TIME, Plain.DURATION}): Plain.DURATION,
    frozenset({Plain.DATE, Plain.TIME}): Plain.DATE,
    frozenset({Plain.TIMESTAMP, Plain.TIME}): Plain.TIMESTAMP,
    frozenset({Plain.DATE, Plain.TIMESTAMP, Plain.TIME}): Plain.TIMESTAMP,
}
_MOST_QUICK_PLACES = 6
_AMONG_ROWS = "If it is a total among the rows, remove it; if it is data, declare a schema"


@dataclass(frozen=True)
class Typed:
    """A column in Arrow, and the decoder that gives DuckDB its values."""

    values: pa.Array
    decoder: Decoder


def store_arrow(workspace: Workspace, table: pa.Table) -> exp.Table:
    name = workspace.fresh_name()
    workspace.connection.register(name, table.__arrow_c_stream__())
    try:
        return workspace.store(fill("SELECT * FROM $rows", rows=exp.Table(this=identifier(name))))[0]
    finally:
        workspace.connection.unregister(name)


@dataclass(frozen=True)
class SheetColumn:
    """The cells of one name, in the tables of all a source's files."""

    workspace: Workspace
    tables: Sequence[SheetTable]
    name: str
    options: CsvOptions

    @cached_property
    def _all_cells(self) -> Cells:
        places = ((table, table.index_of(self.name)) for table in self.tables)
        cells = [Cells(len(table.row_numbers), {}) if at is None else table.columns[at] for table, at in places]
        return Cells.concatenate(cells or [Cells(0, {})]).without(self.options.nulls, blanks=False)

    @cached_property
    def _cells(self) -> Cells:
        """The cells as values of any type but STRING, which alone can be blank."""
        return self._all_cells.without((), blanks=True)

    @property
    def is_empty(self) -> bool:
        return not self._cells.parts

    def infer_type(self) -> Plain:
        """The one type of the cells that hold no text, if any text spells a value of it too; otherwise STRING."""
        own = self._all_cells.parts.keys() - {Plain.STRING, ERROR}
        type_ = next(iter(own)) if len(own) == 1 else _COMMON_TYPES.get(frozenset(own), Plain.STRING)
        type_ = Plain.NUMBER if type_ is Plain.FLOAT else type_
        if type_ is Plain.STRING or (written := self._cells.parts.get(Plain.STRING)) is None:
            return type_
        # An .ods file has a day or more as text.
        if type_ is Plain.TIME and pc.all(pc.match_substring_regex(written, r"^-?PT\d+H")).as_py():
            return Plain.DURATION
        is_misfit = pc.and_(written.is_valid(), self._read_texts(written, type_)[0].is_null())
        if type_ is Plain.NUMBER:
            pattern = rf"^\s*(?:{number_pattern(self.options.decimal or '.,')})\s*$"
            is_misfit = pc.or_(is_misfit, pc.invert(pc.match_substring_regex(written, pattern)).fill_null(False))
        if not is_misfit.true_count:
            return type_
        self._check_odd_rows(written, pc.indices_nonzero(is_misfit), type_)
        return Plain.STRING

    def read_as(self, declared: ValueType) -> Typed:
        if (errors := self._all_cells.parts.get(ERROR)) is not None:
            position = pc.index(errors.is_valid(), True).as_py()
            text = errors[position].as_py()
            if text == UNCOMPUTED.value:
                raise SourceError(f"{self._place(position)}: it holds {text}; open and save the file in a spreadsheet")
            raise SourceError(f'{self._place(position)}: it holds the error {text}. For NULL, add nulls: ["{text}"]')
        if declared is Plain.STRING:
            return _as_type(self._all_cells.texts(), declared)
        if kind_of(declared) in ("any", "array", "struct"):
            return self._read_any()
        assert isinstance(declared, Plain)
        return self._read_cells(self._cells, declared)

    def _read_any(self) -> Typed:
        """Each cell keeps its own type."""
        cells, members = self._all_cells, {}
        for own, part in cells.parts.items():
            type_ = Plain.NUMBER if own is Plain.FLOAT else own
            members[kind_of(type_)] = self._read_cells(Cells(cells.count, {own: part}), type_)
        if len(members) <= 1:
            return next(iter(members.values()), _as_type(cells.texts(), Plain.STRING))
        members = {kind: members[kind] for kind in KINDS if kind in members}
        values = pa.StructArray.from_arrays(
            [each.values for each in members.values()], list(members), mask=cells.texts().is_null()
        )

        def read(value: Expr) -> Expr:
            parts = {kind: each.decoder.read(field(value, kind)) for kind, each in members.items()}
            return fill("CASE WHEN $v IS NOT NULL THEN $parts END", v=value, parts=struct(**parts))

        return Typed(values, Decoder(Mixed(tuple(each.decoder.type for each in members.values())), read))

    def _read_cells(self, cells: Cells, declared: Plain) -> Typed:
        own = Plain.FLOAT if declared is Plain.NUMBER else declared
        if cells.parts.keys() == {own} and own is not Plain.DURATION:
            quick = _read_short_numbers(cells.parts[own]) if declared is Plain.NUMBER else None
            if quick or declared is not Plain.NUMBER:
                return quick or _as_type(cells.parts[own], declared)
        parts = [self._convert(part, key, declared) for key, part in cells.parts.items()]
        values = pc.coalesce(*parts) if parts else pa.nulls(cells.count, pa.string())
        if declared is Plain.NUMBER:
            return self._read_numbers(values, has_text=Plain.STRING in cells.parts)
        written = cells.parts.get(Plain.STRING) if declared in IN_NANOSECONDS else None
        if written is None or not pc.match_substring_regex(written, r"[.,]\d{7}").true_count:
            return Typed(values, Decoder(declared, lambda text: texts.parse_text(text, declared)))
        type_ = IN_NANOSECONDS[declared]

        def read(both: Expr) -> Expr:
            value = texts.parse_text(field(both, "value"), declared)
            return restore_nanoseconds(value, field(both, "text"), type_, f"the column {self.name}: ")

        return Typed(
            pa.StructArray.from_arrays([values, written.fill_null("")], ["value", "text"]), Decoder(type_, read)
        )

    def _convert(self, part: pa.Array, own: Plain, declared: Plain) -> pa.Array:
        """The standard text of cells of one type, as values of another."""
        written = to_text(part, own)
        if own is declared or (own, declared) == (Plain.FLOAT, Plain.NUMBER):
            return written
        if (own, declared) == (Plain.TIME, Plain.DURATION):
            return to_text(part.cast(pa.int64()).cast(pa.duration("us")), declared)
        if (own, declared) == (Plain.DATE, Plain.TIMESTAMP):
            return pc.binary_join_element_wise(written, "T00:00:00", "")
        if (own, declared) == (Plain.DURATION, Plain.TIME):
            micros = part.cast(pa.int64())
            is_time = pc.and_(pc.greater_equal(micros, 0), pc.less(micros, 86_400_000_000))
            values, why = to_text(pc.if_else(is_time, micros, None).cast(pa.time64("us")), declared), ""
        else:
            column_ = self if own is Plain.STRING else replace(self, options=CsvOptions.read({}))
            values, why = column_._read_texts(written, declared)
        if values.null_count == written.null_count:
            return values
        position = pc.index(pc.and_(written.is_valid(), values.is_null()), True).as_py()
        text = written[position].as_py()
        wanted = "DOUBLE" if declared is Plain.FLOAT else kind_of(declared).upper()
        if declared is Plain.DURATION and re.match(texts.CALENDAR_MONTHS, text):
            why = f"is not a DURATION{NO_MONTHS}"
        advice = self._advice(position) or self._hint(text, own, declared)
        raise SourceError(
            f"{self._place(position)}: '{text[:80]}' {why or f'is not a {wanted}. {advice}'.rstrip('. ')}"
        )

    def _hint(self, text: str, own: Plain, declared: Plain) -> str:
        if own is Plain.FLOAT and declared in (Plain.DATE, Plain.TIMESTAMP, Plain.TIME):
            return "The cell is a plain number; give it the format of a date or a time"
        if (own, text) == (Plain.TIME, "00:00:00") and declared in (Plain.DATE, Plain.TIMESTAMP):
            return f'The cell holds a date of 0 or less. If it stands for no value, add nulls: ["{text}"]'
        if own is Plain.STRING and declared in (Plain.DATE, Plain.TIMESTAMP) and any(map(str.isdigit, text)):
            return 'If it is one, give its form, as in date_format: "%d/%m/%y"'
        return f'If it stands for no value, add nulls: ["{text[:80]}"]' * (not any(map(str.isdigit, text)))

    def _read_texts(self, written: pa.Array, declared: Plain) -> tuple[pa.Array, str]:
        """The standard text of each, in the one spelling that they all have, and NULL where there is none; and why
        there is none, unless it is no such value.
        """
        distinct, spellings = written.drop_null().unique(), candidate_spellings(declared, self.options)
        bare = texts.trim_blanks(VALUE)
        readings = {f"r{i}": _standard_text(spellings[-i].read(bare), declared) for i in (0, 1)}
        signs = fill("regexp_extract($v, $currency)", v=VALUE, currency=CURRENCY)
        stored = store_arrow(self.workspace, pa.table({"v": distinct}))
        found = self.workspace.connection.sql(
            DUCKDB.print(select({**readings, "sign": signs}, stored).copy())
        ).to_arrow_table()
        self.workspace.drop(stored)
        first, last, sign = (each.combine_chunks() for each in found.columns)
        values, why = min(first, last, key=lambda each: each.null_count), ""
        options = f"{spellings[0].option} or {spellings[-1].option}"
        if values.null_count > pc.coalesce(first, last).null_count == 0:
            why = f"is spelled otherwise than the column's other text, and only one of {options} can hold"
        elif first.null_count == last.null_count == 0 and not first.equals(last):
            values = pc.if_else(pc.equal(first, last), first, None)
            why = f"can be read in two ways; say which with {options}"
        elif not values.null_count and len(used := [each for each in sign.unique().to_pylist() if each]) > 1:
            values = pc.if_else(pc.is_in(sign, pa.array(used[1:])), None, values)
            why = f"is in another currency than {used[0]}; declare the column as STRING"
        return values.take(pc.index_in(written, distinct)), why

    def _read_numbers(self, plain: pa.Array, *, has_text: bool) -> Typed:
        whole = pc.max(pc.binary_length(pc.replace_substring_regex(plain, r"^[-+]?0*|\..*", ""))).as_py()
        scale = pc.max(pc.binary_length(pc.replace_substring_regex(plain, r"^[^.]*\.?", ""))).as_py()
        type_ = measured_type(whole, scale)
        if type_.precision <= MAX_DIGITS:
            return _as_type(plain, type_)
        if has_text:
            label = f"{self.tables[0].place}: the column {self.name}"
            raise SourceError(f"{too_wide_message(label, type_.whole, type_.scale)}; round them, or declare STRING")
        # They are stored as doubles, so nothing is lost.
        return _as_type(plain, Plain.FLOAT)

    def _check_odd_rows(self, written: pa.Array, misfits: pa.Array, type_: Plain) -> None:
        """Refuses to read the column as text only because of totals or units among its rows."""
        if len(misfits) * 2 > self._cells.count:
            return
        advice = ""
        for position in reversed(misfits.to_pylist()):
            text = written[position].as_py()
            is_subtotal = is_total(text) and self.options.footer != 0
            if not (advice := self._advice(position) or _AMONG_ROWS * is_subtotal):
                return
        kind = kind_of(type_)
        raise SourceError(f"{self._place(position)}: '{text[:80]}' would turn a column of {kind}s into text. {advice}")

    def _locate(self, position: int) -> tuple[SheetTable, int]:
        starts = [0, *accumulate(len(table.row_numbers) for table in self.tables)]
        at = bisect_right(starts, position) - 1
        return self.tables[at], position - starts[at]

    def _place(self, position: int) -> str:
        table, own = self._locate(position)
        return f"{table.describe_cell(self.name, own)}, column {self.name}"

    def _advice(self, position: int) -> str:
        table, own = self._locate(position)
        return table.odd_rows.get(table.row_numbers[own].as_py(), "")


def _standard_text(value: Expr, declared: Plain) -> Expr:
    """The text of what a spelling read."""
    if declared is Plain.NUMBER:
        return texts.number_display(value)
    if declared is Plain.BINARY:
        return fill("hex($v)", v=value)
    return display_text(value, declared) if declared is Plain.DURATION else fill("CAST($v AS VARCHAR)", v=value)


def _as_type(values: pa.Array, type_: ValueType) -> Typed:
    return Typed(values, Decoder(type_, lambda value: cast_to(value, type_)))


def _read_short_numbers(doubles: pa.Array) -> Typed | None:
    """Doubles as exact numbers, without their text, if they have few digits.

    A decimal of at most 15 digits whose nearest double this is, is that double's shortest text.
    """
    values = doubles.fill_null(0).to_numpy()
    largest = float(np.abs(values).max())
    for scale in range(_MOST_QUICK_PLACES + 1):
        if not largest * 10**scale < 10**FLOAT_DIGITS - 1:
            return None
        unscaled = np.rint(values * 10**scale)
        if np.array_equal(unscaled / 10**scale, values):
            whole = pa.array(unscaled.astype(np.int64), mask=doubles.is_null().to_numpy(zero_copy_only=False))
            type_ = measured_type(len(str(int(largest)).lstrip("0")), scale)
            return _as_type(whole.cast(pa.decimal128(19)).view(pa.decimal128(19, scale)) if scale else whole, type_)
    return None

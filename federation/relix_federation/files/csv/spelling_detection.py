"""Finding the one spelling that fits a whole CSV column, or saying why there is none."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from relix_dialects.duckdb.templates import Transform, cast_to, column, select
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.decoding import texts
from relix_federation.decoding.decoders import VALUE, Decoder
from relix_federation.decoding.scalars import NO_MONTHS, measured_type, too_wide_message
from relix_federation.files.csv.layout import Layout
from relix_federation.files.csv.odd_rows import suggest_for_row
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.records import Record
from relix_federation.files.csv.scan import Scan
from relix_federation.files.csv.spelling_profiles import SpellingProfiles, trim_to_null
from relix_federation.files.csv.spellings import CURRENCY, Spelling, candidate_spellings

_DATED = (Plain.DATE, Plain.TIMESTAMP)
_HUGE = r"[+-]?[\d.,]+[eE][+-]?0*[1-9]\d{4,}"
_AS_TEXT = ". Round the numbers in the file; or, to read them as text, declare the column as STRING in a schema"


class InvalidColumn(Exception):
    """A column cannot be read as a type. Finding the line takes time, so `explain` is only called if it matters."""

    def __init__(self, explain: Callable[[], SourceError]) -> None:
        self.explain = explain


class TooWide(InvalidColumn):
    """A column's values are numbers, but no one type holds them all."""


@dataclass
class SpellingDetector:
    """Detects the spelling of one column, of which some values may not be in the language's own form."""

    scan: Scan
    options: CsvOptions
    name: str
    declared: ValueType
    profiles: SpellingProfiles

    def build_decoder(self) -> Decoder:
        """Builds the column's decoder. Raises InvalidColumn unless the values can be read in just one way."""
        first_fits, last_fits, differ, currencies, digits = self.profiles.of(self.name, self.declared)
        if not (first_fits or last_fits):
            if self.declared is Plain.NUMBER and (huge := self._first(partial(texts.matches, pattern=_HUGE))):
                raise TooWide(lambda: SourceError(f"{self._at(huge)} has over {MAX_DIGITS} digits{_AS_TEXT}"))
            raise InvalidColumn(self._no_spelling_error)
        if currencies > 1:
            raise InvalidColumn(self._currency_error)
        if first_fits and last_fits and differ:
            raise InvalidColumn(self._ambiguity_error)
        if differ and not first_fits and self.declared is Plain.NUMBER and self.scan.can_be_pruned:
            self._check_each_file()
        chosen = self._spellings[0 if first_fits else -1]
        if self.declared is not Plain.NUMBER:
            return Decoder(self.declared, chosen.read).after(trim_to_null)
        type_ = self.number_type(*(digits[:2] if first_fits else digits[2:]))
        return Decoder(type_, lambda text: cast_to(chosen.read(text), type_)).after(trim_to_null)

    def _check_each_file(self) -> None:
        """Refuses a file whose `1.250` is a thousand beside the others' decimal commas, and a fraction without them."""
        point, comma = (spelling.read(VALUE) for spelling in self._spellings)
        a, b = (texts.number_display(column(name)) for name in "ab")
        for layout in self.scan.layouts:
            scan = replace(self.scan, layouts=[layout])
            alone = replace(self, scan=scan, profiles=SpellingProfiles(scan, self.options, self.profiles.heading))
            both = select({"v": VALUE, "a": point.copy(), "b": comma.copy()}, alone._values)
            query = fill("SELECT count(a) = count(v) AND bool_or($a <> $b) FROM $t", a=a.copy(), b=b.copy(), t=both)
            if layout.delimiter != ";" and alone._row(query)[0] and alone.points_are_decimal():
                raise InvalidColumn(alone._ambiguity_error)

    def check_readable(self, is_unreadable: Transform) -> None:
        """Raises InvalidColumn at the first value that has no reading, which is sooner than `build_decoder` would."""
        if (text := self._first(is_unreadable)) and not re.fullmatch(_HUGE, text):
            raise InvalidColumn(partial(self._unreadable_error, text))

    def number_type(self, whole: int | None, scale: int | None) -> Exact:
        type_ = measured_type(whole, scale)
        if type_.precision > MAX_DIGITS:
            raise TooWide(partial(self._too_wide_error, type_))
        return type_

    def points_are_decimal(self) -> bool:
        """Whether `1.250` is a fraction here. It is unless the file shows, as by its semicolons, that it may not be."""
        return all(layout.delimiter != ";" for layout in self.scan.layouts) and not self._others_have_decimal_commas()

    @cached_property
    def _spellings(self) -> list[Spelling]:
        return candidate_spellings(self.declared, self.options)

    @cached_property
    def _values(self) -> Expr:
        return select({"v": trim_to_null(column("t0"))}, self.scan.texts([self.name]))

    def _others_have_decimal_commas(self) -> bool:
        """Whether other columns use decimal commas. That makes this column's points ambiguous, but never decides them:
        each column has its own spelling.
        """
        has_others = any(declared is Plain.NUMBER and name != self.name for name, declared in self.profiles.heading)
        return has_others and bool(self.profiles.with_decimal_commas - {self.name})

    def _row(self, query: Expr) -> tuple[int, ...]:
        return self.scan.workspace.run(query).fetchall()[0]

    def _first(self, predicate: Transform) -> str | None:
        """The first value that satisfies a predicate."""
        query = fill(
            "SELECT v FROM $values WHERE v IS NOT NULL AND $predicate LIMIT 1",
            values=self._values,
            predicate=predicate(VALUE),
        )
        return next((text for (text,) in self.scan.workspace.run(query).fetchall()), None)

    def _at(self, text: str | None) -> str:
        assert text is not None
        return self._describe(text, self.scan.locate(self.name, text))

    def _describe(self, text: str, found: tuple[Layout, Record] | None) -> str:
        place = f"{found[0].file}, line {found[1].line}" if found else self.scan.layouts[0].file
        return f"{place}, column {self.name}: '{text[:80]}'"

    def _no_spelling_error(self) -> SourceError:
        first, last = self._spellings[0], self._spellings[-1]
        template = "COALESCE($a, $b) IS NULL"
        if unread := self._first(lambda v: fill(template, a=first.read(v), b=last.read(v))):
            return self._unreadable_error(unread)
        needs_first, needs_last = (self._first(partial(_fails, spelling=other)) for other in (last, first))
        return SourceError(
            f"{self._at(needs_first)} needs {first.option}, but {self._at(needs_last)} needs {last.option}"
        )

    def _unreadable_error(self, unread: str) -> SourceError:
        wanted = "DOUBLE" if self.declared is Plain.FLOAT else kind_of(self.declared).upper()
        found = self.scan.locate(self.name, unread)
        hint = (found and suggest_for_row(*found)) or self._hint(unread)
        return SourceError(f"{self._describe(unread, found)} is not a {wanted}{hint}")

    def _hint(self, text: str) -> str:
        if text.startswith("#") or not any(character.isdigit() for character in text):
            return f'. If it stands for no value, add nulls: ["{text[:80]}"]'
        if self.declared is Plain.DURATION and re.match(texts.CALENDAR_MONTHS, text):
            return NO_MONTHS
        if self.declared in _DATED:
            given = self.options.date_format
            return (
                f' in the form "{given}"' if given else '. If it is one, give its form, as in date_format: "%d/%m/%y"'
            )
        return (
            f' with decimal: "{self.options.decimal}"' if self.declared is Plain.NUMBER and self.options.decimal else ""
        )

    def _too_wide_error(self, type_: Exact) -> SourceError:
        digits, most = (
            (texts.whole_digits, type_.whole) if type_.whole > type_.scale else (texts.scale_digits, type_.scale)
        )
        readers = [each.read for each in candidate_spellings(Plain.NUMBER, self.options)]
        widest = self._first(
            lambda v: fill("list_contains($widths, $most)", widths=[digits(read(v)) for read in readers], most=most)
        )
        place = self._at(widest) if widest else self.scan.layouts[0].file
        return SourceError(too_wide_message(f"{place}: the column {self.name}", type_.whole, type_.scale) + _AS_TEXT)

    def _ambiguity_error(self) -> SourceError:
        first, last = self._spellings

        def differs(text: Expr) -> Expr:
            a, b = (spelling.read(text) for spelling in self._spellings)
            return fill("$a <> $b", a=a, b=b)

        text = self._first(differs) or ""
        mark = next((character for character in text if character in "/.-"), "/")
        choices = f"{first.option} or {last.option}".replace("/", mark)
        return SourceError(f"{self._at(text)} can be read in two ways; say which with {choices}")

    def _currency_error(self) -> SourceError:
        def sign(text: Expr) -> Expr:
            return fill("NULLIF(regexp_extract($text, $currency), '')", text=text, currency=CURRENCY)

        one = self._first(lambda v: fill("$sign IS NOT NULL", sign=sign(v))) or ""
        other = self._first(lambda v: fill("NOT contains($one, $sign)", one=one, sign=sign(v)))
        return SourceError(f"{self._at(other)} is in another currency than '{one}'; declare the column as STRING")


def _fails(text: Expr, spelling: Spelling) -> Expr:
    return fill("$value IS NULL", value=spelling.read(text))

"""What the candidate spellings make of CSV columns. One pass serves all the columns of a type, however many."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from relix_dialects.duckdb.templates import column, select
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import Plain, ValueType
from relix_federation.core.local_tables import Declared
from relix_federation.decoding import texts
from relix_federation.decoding.decoders import VALUE, temporary_table
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.scan import Scan
from relix_federation.files.csv.spellings import CURRENCY, candidate_spellings

_SAMPLE_ROWS = 1000


class SpellingProfile(NamedTuple):
    """Of a column's values, under its first and its last candidate spelling."""

    first_fits: bool = True
    last_fits: bool = True
    differ: bool | None = None
    currencies: int = 0
    # For numbers: the most whole digits and places under the first, and then under the last.
    digits: Sequence[int | None] = (None,) * 4


@dataclass
class SpellingProfiles:
    """The profiles of a scan's columns. Those that are `untidy` are profiled together when one is asked for."""

    scan: Scan
    options: CsvOptions
    heading: Declared
    untidy: Declared = ()
    _found: dict[tuple[str, ValueType], SpellingProfile] = field(default_factory=dict)

    def of(self, name: str, declared: ValueType) -> SpellingProfile:
        if (name, declared) not in self._found:
            alike = [each for each, type_ in self.untidy if type_ == declared]
            self._profile(alike if name in alike else [name], declared)
        return self._found[name, declared]

    def _profile(self, names: Sequence[str], declared: ValueType) -> None:
        spellings = candidate_spellings(declared, self.options)
        readings = {"a": spellings[0].read(VALUE), "b": spellings[-1].read(VALUE)}
        values = _distinct_values(self.scan.texts(names), len(names))
        measures = (texts.whole_digits, texts.scale_digits) if declared is Plain.NUMBER else ()
        digits = [fill("max($digits)", digits=measure(column(each))) for each in "ab" for measure in measures]
        a, b = (texts.number_display(column(each)) if declared is Plain.NUMBER else column(each) for each in "ab")
        query = """SELECT n, count(a) = count(*), count(b) = count(*), bool_or($a <> $b),
                   count(DISTINCT NULLIF(regexp_extract(v, $currency), '')), $digits FROM $table GROUP BY n"""
        with temporary_table(self.scan.workspace, select({"n": column("n"), "v": VALUE, **readings}, values)) as table:
            rows = self.scan.workspace.run(fill(query, a=a, b=b, currency=CURRENCY, digits=digits, table=table))
            found = {number: SpellingProfile(*facts) for number, *facts in rows.fetchall()}
        self._found |= {(name, declared): found.get(number, SpellingProfile()) for number, name in enumerate(names)}

    @cached_property
    def with_decimal_commas(self) -> set[str]:
        """The number columns whose first rows have a value that only a decimal comma reads."""
        names = [name for name, declared in self.heading if declared is Plain.NUMBER]
        if not names:
            return set()
        top = fill("SELECT * FROM $rows LIMIT $most", rows=self.scan.texts(names), most=_SAMPLE_ROWS)
        point, comma = (each.read(VALUE) for each in candidate_spellings(Plain.NUMBER, self.options))
        query = "SELECT n FROM $values GROUP BY n HAVING bool_or($comma IS NOT NULL AND $point IS NULL)"
        rows = self.scan.workspace.run(fill(query, point=point, comma=comma, values=_distinct_values(top, len(names))))
        return {names[number] for (number,) in rows.fetchall()}


def _distinct_values(rows: Expr, width: int) -> Expr:
    """A query with each trimmed value `v` of each column, and that column's number `n`."""
    fields = [column(f"t{i}") for i in range(width)]
    cells = fill(
        "SELECT unnest(range($width)) AS n, unnest($fields) AS t FROM $rows", width=width, fields=fields, rows=rows
    )
    trimmed = select({"n": column("n"), "v": trim_to_null(column("t"))}, cells)
    return fill("SELECT DISTINCT n, v FROM $trimmed WHERE v IS NOT NULL", trimmed=trimmed)


def trim_to_null(text: Expr) -> Expr:
    return fill("NULLIF($trimmed, '')", trimmed=texts.trim_blanks(text))

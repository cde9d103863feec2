"""Setting a CSV source's bad rows aside: first those of a wrong shape, then those with a value that does not fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import duckdb

from relix_dialects.duckdb.templates import column, let, select
from relix_dialects.templates import fill
from relix_dialects.types import ValueType
from relix_federation.core.errors import SourceError
from relix_federation.decoding.decoders import Decoder
from relix_federation.decoding.failures import is_about_data
from relix_federation.files.csv.columns import Candidate, is_unreadable, profile_columns, string_positions
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.scan import Scan, ScanMode
from relix_federation.files.csv.spelling_detection import InvalidColumn
from relix_federation.files.csv.spelling_outliers import find_outliers, is_outlier
from relix_federation.files.rejects import ColumnRule, Screening, Test, fails, quote_value


@dataclass(frozen=True)
class Screened:
    """A scan of the good rows, and a decoder that fits them for each column and type."""

    scan: Scan
    decoders: Mapping[tuple[str, ValueType], Decoder]


def screen_rows(scan: Scan, options: CsvOptions, screening: Screening) -> Screened:
    screening.encoding = options.encoding
    rules = [rule for rule in screening.columns if any(layout.has(rule.name) for layout in scan.layouts)]
    screener = _Screener(options, screening, rules)
    return screener.try_as_clean(replace(scan, mode=ScanMode.REGULAR)) or screener.screen(scan)


@dataclass(frozen=True)
class _Screener:
    options: CsvOptions
    screening: Screening
    rules: Sequence[ColumnRule]

    def try_as_clean(self, scan: Scan) -> Screened | None:
        """The files as they are, if no row is bad. That spares copying them."""
        try:
            with suppress(SourceError):
                results = self._profile(scan, self.rules)
                decoders = [each for each in results if isinstance(each, Decoder)]
                if len(decoders) == len(results) and not self._has_misfit(scan, self._declared_tests(decoders)):
                    return self._result(scan, decoders)
        except duckdb.Error as error:
            if not is_about_data(error):
                raise
        return None

    def screen(self, scan: Scan) -> Screened:
        spools = {each.file: scan.spool_rows(each, partial(self.screening.reject, each.file)) for each in scan.layouts}
        scan = replace(scan, mode=ScanMode.REWRITTEN, spools=spools)
        self._sift(scan, spools, [self._unreadable_test(index, rule) for index, rule in enumerate(self.rules)])
        results = self._profile(scan, self.rules)
        for index, rule in enumerate(self.rules):
            while isinstance(invalid := results[index], InvalidColumn):
                found, before = find_outliers(scan, self.options, rule.name, rule.read_as), self.screening.count
                text = column(f"t{index}")
                if found:
                    self._sift(
                        scan, spools, [Test(is_outlier(text, found), rule.name, quote_value(text, found.verdict))]
                    )
                # No row is to blame where a whole column has two readings.
                [results[index]] = self._profile(scan, [rule])
                if self.screening.count == before and isinstance(invalid := results[index], InvalidColumn):
                    raise invalid.explain()
        decoders = [each for each in results if isinstance(each, Decoder)]
        self._sift(scan, spools, self._declared_tests(decoders))
        return self._result(scan, decoders)

    def _profile(self, scan: Scan, rules: Sequence[ColumnRule]) -> list[Decoder | InvalidColumn]:
        heading = [(rule.name, rule.read_as) for rule in self.rules]
        return profile_columns(scan, self.options, [Candidate(rule.name, rule.read_as) for rule in rules], heading)

    def _unreadable_test(self, index: int, rule: ColumnRule) -> Test:
        text = column(f"t{index}")
        return Test(is_unreadable(text, rule.read_as, self.options), rule.name, rule.reason(text))

    def _declared_tests(self, decoders: Sequence[Decoder]) -> list[Test]:
        """The tests of the types that say more than their decoders check, such as DECIMAL(5, 2)."""
        tests = []
        for index, (rule, decoder) in enumerate(zip(self.rules, decoders, strict=True)):
            if rule.check:
                text = column(f"t{index}")
                value = let(decoder.read(text), partial(rule.check, type_=decoder.type))
                tests.append(Test(fails(value, text), rule.name, rule.reason(text)))
        return tests

    def _columns(self) -> tuple[list[str], set[int]]:
        return [rule.name for rule in self.rules], string_positions([rule.read_as for rule in self.rules])

    def _has_misfit(self, scan: Scan, tests: Sequence[Test]) -> bool:
        found = {f"b{i}": fill("bool_or($bad)", bad=each.is_bad) for i, each in enumerate(tests)}
        return bool(tests) and any(scan.workspace.run(select(found, scan.texts(*self._columns()))).fetchall()[0])

    def _sift(self, scan: Scan, spools: dict[Path, Path], tests: Sequence[Test]) -> None:
        for layout in scan.layouts:
            rows = scan.numbered_texts(layout, *self._columns())
            spools[layout.file] = self.screening.sift(layout.file, spools[layout.file], rows, tests)

    def _result(self, scan: Scan, decoders: Sequence[Decoder]) -> Screened:
        return Screened(
            scan, {(rule.name, rule.read_as): each for rule, each in zip(self.rules, decoders, strict=True)}
        )

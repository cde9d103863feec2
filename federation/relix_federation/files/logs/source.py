"""An access log as a table. DuckDB matches the lines, and takes out only the fields that are read."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import duckdb
from sqlglot import exp

from relix_dialects.duckdb.nanoseconds import has_nanoseconds, restore_nanoseconds
from relix_dialects.duckdb.templates import cases, cast_to, column, fail, field, let, select
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import Plain, ValueType, exact, is_final, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Declared, LocalTable, Workspace
from relix_federation.decoding import texts
from relix_federation.decoding.decoders import VALUE
from relix_federation.decoding.failures import is_about_data, source_error
from relix_federation.decoding.scalars import NumericText, number_decoder
from relix_federation.decoding.spooled_queries import read_spool
from relix_federation.files.compression import check_compressed, open_bytes
from relix_federation.files.lines import LAST, LONGEST_LINE, NUMBER, lines_of
from relix_federation.files.logs.formats import REQUEST_PARTS, Field, LogFormat
from relix_federation.files.rejects import Rejects, Screening, Test, fails
from relix_federation.files.source_files import SourceFiles

_COUNTS = ("status", "bytes", "bytes_sent", "duration_us")
_TYPES = {"at": Plain.TIMESTAMP, "duration_s": Plain.NUMBER, **dict.fromkeys(_COUNTS, Plain.NUMBER)}
_LINE = column("line")
# DuckDB does not count lines, so a failure carries its line, which `diagnose` looks up.
_BEFORE_LINE = "\nin the log line: "


class LogSource:
    """An access log source. `locate` gives the file, and may have to fetch it. `shown` is its name in messages."""

    def __init__(
        self, locate: Callable[[], Path], shown: str, format: LogFormat, skip: bool, rejects: Rejects | None
    ) -> None:
        self._rejects = rejects
        self._locate = locate
        self._shown = shown
        self._format = format
        self._skip = skip

    def heading(self, workspace: Workspace) -> Declared:
        return [(name, _TYPES.get(name, Plain.STRING)) for name in self._format.columns]

    def row_count(self) -> int | None:
        return None

    def open(self, workspace: Workspace, columns: Declared | None, *, profile: bool) -> LocalTable:
        columns = self.heading(workspace) if columns is None else columns
        check_compressed(self._locate())
        read = [each for each in self._format.fields if any(name.lower() in each.columns for name, _ in columns)]
        try:
            spool = self._rejects and self._rejects.screen(workspace, SourceFiles.of_file(self._locate()), self._screen)
            lines = read_spool(spool) if spool else lines_of(workspace, self._locate(), skip_unreadable=self._skip)
            rows = self._extract_fields(lines, read)
            values = [self._decode_column(workspace, rows, read, name.lower(), declared) for name, declared in columns]
        except duckdb.Error as error:
            self.diagnose(workspace, error)
            if is_about_data(error):
                raise source_error(error, f"{self._shown}: ") from None
            raise
        query = select({f"c{i}": value for i, (value, _) in enumerate(values)}, rows)
        return LocalTable(query, tuple(name for name, _ in columns), tuple(type_ for _, type_ in values))

    def diagnose(self, workspace: Workspace, error: duckdb.Error) -> None:
        reason, found, line = str(error).partition(_BEFORE_LINE)
        if not found and "CSV" not in reason:
            return
        wanted, unreadable = line.encode(), None
        with open_bytes(self._locate()) as stream:
            for number, content in enumerate(stream, 1):
                if (
                    found
                    and self._shown in reason
                    and wanted in re.split(b"[\r\n]", content.removeprefix(b"\xef\xbb\xbf"))
                ):
                    raise SourceError(f"{self._shown}, line {number}{reason.partition(self._shown)[2]}")
                if not found and (unreadable := _why_unreadable(content)):
                    raise SourceError(f'{self._shown}, line {number}: {unreadable}; onError: "skip" leaves it out')

    def _screen(self, screening: Screening) -> Path:
        """Sets the bad lines aside, and gives a spool of the others."""
        from relix_federation.files.arrow_lines import spool_lines

        workspace, file = screening.workspace, self._locate()
        spool = spool_lines(workspace, file, partial(screening.reject, file))
        matches = fill("regexp_matches($line, $pattern)", line=_LINE, pattern=self._format.pattern((), padded=True))
        mismatch = Test(exp.not_(matches), "", "the line does not match the format")
        spool = screening.sift(file, spool, read_spool(spool), [mismatch])

        rules = [rule for rule in screening.columns if rule.check or rule.read_as is not Plain.STRING]
        sources = [self._format.field_of(rule.name.lower()) for rule in rules]
        read = [each for each in self._format.fields if each in sources]
        rows, tests = self._extract_fields(read_spool(spool), read, carried=(NUMBER, LAST)), []
        for rule, source in zip(rules, sources, strict=True):
            if source:
                value, type_ = self._decode_column(workspace, rows, read, rule.name.lower(), rule.read_as)
                value = let(value, partial(rule.check, type_=type_)) if rule.check else value
                text = column(f"f{read.index(source)}")
                tests.append(Test(fails(value, fill("NULLIF($text, '-')", text=text)), rule.name, rule.reason(text)))
        return screening.sift(file, spool, rows, tests)

    def _failure(self, *reason: Expr | str) -> Expr:
        return fail(self._shown, *reason, _BEFORE_LINE, _LINE)

    def _extract_fields(self, source: Expr, read: list[Field], carried: Sequence[Expr] = ()) -> Expr:
        """The lines that match, each with the text of the fields that are `read` as f0, f1, …"""
        names = [f"f{i}" for i in range(len(read))]
        # One pass both matches and extracts: `whole` is empty for a line that does not match.
        # The failure, which cannot happen, keeps DuckDB from copying the pass into the filter above.
        found = fill(
            "CASE WHEN $line IS NULL THEN $failure "
            "WHEN suffix($line, ' ') OR suffix($line, $tab) THEN regexp_extract($line, $padded, $names) "
            "ELSE regexp_extract($line, $pattern, $names) END",
            tab="\t",
            line=_LINE,
            failure=fail("a line is missing"),
            pattern=self._format.pattern(read, padded=False),
            padded=self._format.pattern(read, padded=True),
            names=["whole", *names],
        )
        kept = {each.name: each for each in (_LINE, *carried)}
        lines = select(kept, source).where(fill("$line IS NOT NULL", line=_LINE), copy=False)
        matched = select({**kept, "found": found}, lines)
        fits = fill("$whole <> ''", whole=field(column("found"), "whole"))
        if not self._skip:
            failure = self._failure(': it does not match the format; onError: "skip" leaves such lines out')
            template = "CASE WHEN $fits THEN TRUE WHEN $bare <> '' THEN $failure END"
            fits = fill(template, fits=fits, bare=texts.trim_blanks(_LINE), failure=failure)
        fields = {name: field(column("found"), name) for name in names}
        return select({**kept, **fields}, matched).where(fits, copy=False)

    def _decode_column(
        self, workspace: Workspace, rows: Expr, read: list[Field], name: str, declared: ValueType
    ) -> tuple[Expr, ValueType]:
        own = _TYPES.get(name, Plain.STRING)
        type_ = own if declared is Plain.ANY else declared
        source = self._format.field_of(name)
        if source is None:
            resolved = type_ if is_final(type_) else Plain.NULL
            return cast_to(exp.Null(), resolved), resolved
        written = column(f"f{read.index(source)}")
        if source.columns == REQUEST_PARTS:
            written = let(
                fill("string_split($request, ' ')", request=written), lambda words: _request_part(words, name)
            )
        text = fill("CASE WHEN $text <> '' AND $text <> '-' THEN $text END", text=written)
        if type_ is Plain.STRING:
            return let(text, _unescape), type_
        if type_ is Plain.TIMESTAMP:
            value, what = _parse_timestamp(written), "time"
            if _starts_with_nanoseconds(workspace, select({VALUE.name: written}, rows)):
                value, type_ = restore_nanoseconds(value, written, type_), Plain.TIMESTAMP_NS
            else:
                cut = self._failure(f": {name} holds '", written, "', with nanoseconds that the first lines lack")
                value = cases([(has_nanoseconds(written), cut)], value)
        elif type_ is not Plain.NUMBER:
            raise SourceError(
                f"a log's {name} can be a STRING, a NUMBER or a TIMESTAMP, but no {kind_of(type_).upper()}"
            )
        elif name in _COUNTS:
            # Comparing the texts is quicker than a pattern, which is left for a number with leading zeros.
            template = """CASE WHEN strlen($text) <= 18 AND CAST(TRY_CAST($text AS BIGINT) AS VARCHAR) = $text
                               THEN CAST($text AS BIGINT) WHEN $digits THEN CAST($text AS BIGINT) END"""
            type_, what = exact(18), "whole number"
            value = cast_to(fill(template, text=written, digits=texts.matches(written, r"\d{1,18}")), type_)
        else:
            plain = NumericText(doubles=False).plain(text)
            decoder = number_decoder(workspace, select({VALUE.name: plain}, rows), name, doubles=False)
            value, type_, what = let(plain, decoder.read), decoder.type, "number"
        failure = self._failure(f": {name} holds '", fill("left($text, 80)", text=written), f"', which is not a {what}")
        template = "COALESCE($value, CASE WHEN $text IS NOT NULL THEN $failure END)"
        return fill(template, value=value, text=text, failure=failure), type_


def _unescape(text: Expr) -> Expr:
    r"""Servers write a byte as `\xc3`. Where such bytes are not UTF-8, the text stays as it is written."""
    escaped = fill(r"replace(replace($text, '%', '%25'), '\\', '%5C')", text=text)
    for written, meant in ((r"\\x([[:xdigit:]]{2})", r"%\1"), (r"\\n", "%0A"), (r"\\r", "%0D"), (r"\\t", "%09")):
        escaped = fill("regexp_replace($text, $written, $meant, 'g')", text=escaped, written=written, meant=meant)
    template = r"""CASE WHEN contains($text, '\')
                   THEN COALESCE(try(url_decode(regexp_replace($escaped, '\\(.)', '\1', 'g'))), $text) ELSE $text END"""
    return fill(template, text=text, escaped=escaped)


def _request_part(words: Expr, name: str) -> Expr:
    template = {
        "method": "CASE WHEN length($words) > 1 THEN list_extract($words, 1) END",
        "path": "list_extract($words, least(length($words), 2))",
        "protocol": "CASE WHEN length($words) = 3 THEN list_extract($words, 3) END",
    }[name]
    return fill(template, words=words)


def _starts_with_nanoseconds(workspace: Workspace, values: Expr) -> bool:
    """A server writes all its times in one form, so the first lines tell."""
    query = "SELECT bool_or($fine) FROM (SELECT * FROM $values LIMIT 1000)"
    return bool(workspace.run(fill(query, fine=has_nanoseconds(VALUE), values=values)).fetchall()[0][0])


def _parse_timestamp(text: Expr) -> Expr:
    """Parses a timestamp such as `05/Jan/2025:23:30:00 -0200`, or one in ISO 8601."""
    template = """CASE WHEN $local THEN try_strptime(left($text, 20), '%d/%b/%Y:%H:%M:%S') - to_minutes(
        CAST(substr($text, 22, 3) AS INT) * 60 + CAST(substr($text, 22, 1) || right($text, 2) AS INT)) ELSE $iso END"""
    local = texts.matches(text, r"\d\d/[A-Za-z]{3}/[1-9]\d{3}:\d\d:\d\d:\d\d [+-](?:[01]\d|2[0-3])[0-5]\d")
    return fill(template, text=text, local=local, iso=texts.parse_text(text, Plain.TIMESTAMP))


def _why_unreadable(line: bytes) -> str | None:
    try:
        line.decode()
    except UnicodeDecodeError:
        return "the text is not UTF-8"
    return f"it is longer than {LONGEST_LINE:,} bytes" if len(line) >= LONGEST_LINE else None

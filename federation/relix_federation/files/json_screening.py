"""Setting the bad lines of a JSON Lines file aside."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from sqlglot import exp

from relix_dialects.duckdb.json_text import numbers_in
from relix_dialects.duckdb.templates import column, field, let, list_transform, select
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import MAX_DIGITS, Plain
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.temporary_folders import discard
from relix_federation.decoding import tagged_json, texts
from relix_federation.decoding.decoders import VALUE
from relix_federation.decoding.json_values import JsonTypeResolver, field_values, repeated_name
from relix_federation.decoding.scalars import NumericText
from relix_federation.decoding.spooled_queries import SpoolingWorkspace, read_spool, spool_query
from relix_federation.files.arrow_lines import spool_lines
from relix_federation.files.lines import LAST, NUMBER
from relix_federation.files.outliers import TOO_WIDE, choose_scale, is_too_wide
from relix_federation.files.rejects import ColumnRule, Screening, Test, fails, quote_value

_LINES = {NUMBER.name: NUMBER, LAST.name: LAST}
# In tagged JSON, a number that has a letter or many digits. A string may look like one too.
_ODD_NUMBER = rf'"(?:[^" ]{{{MAX_DIGITS + 1},}}|[^" ]*[a-zA-Z][^" ]*) "'


def screen_records(file: Path, screening: Screening) -> Expr:
    """A query of the file's good records, as tagged JSON."""
    workspace, rules = screening.workspace, screening.columns
    lines = spool_lines(workspace, file, partial(screening.reject, file))
    line = column("line")
    tagged = fill(
        "CASE WHEN json_valid($line) THEN $v END", line=line, v=tagged_json.to_tagged_json(line, fill("NULL"))
    )
    spool = spool_query(workspace, select({**_LINES, "v": tagged}, read_spool(lines)))
    discard(lines)

    def objects() -> Expr:
        unpacked = fill(
            "CASE WHEN starts_with($v, '{') THEN $opened END", v=VALUE, opened=tagged_json.unpack_object(VALUE)
        )
        return select({**_LINES, "v": VALUE, "record": unpacked}, read_spool(spool))

    spool = screening.sift(file, spool, objects(), _shape_tests(rules))
    if rules:
        parts = {f"f{i}": tagged_json.part_named(column("record"), rule.name) for i, rule in enumerate(rules)}
        on_disk = SpoolingWorkspace(workspace)
        spool_of_fields = spool_query(workspace, select({**_LINES, "v": VALUE, **parts}, objects()))
        discard(spool)
        spool = spool_of_fields
        for find_tests in (_width_tests, _type_tests):
            spool = screening.sift(file, spool, read_spool(spool), list(find_tests(on_disk, read_spool(spool), rules)))
    return select({"v": VALUE}, read_spool(spool))


def _width_tests(workspace: Workspace, fields: exp.Table, rules: Sequence[ColumnRule]) -> Iterator[Test]:
    """The tests for the few numbers that would make a column too wide, and so fail all of it."""
    for index, rule in enumerate(rules):
        if rule.read_as is Plain.NUMBER:
            text = _shown(column(f"f{index}"))
            plain = let(fill("trim($v, $marks)", v=column(f"f{index}"), marks='" '), NumericText(doubles=False).plain)
            query = fill(
                "SELECT $whole, $scale, count(*) FROM $values WHERE v IS NOT NULL GROUP BY ALL",
                whole=texts.whole_digits(VALUE),
                scale=texts.scale_digits(VALUE),
                values=select({"v": plain}, fields),
            )
            if (scale := choose_scale(workspace.run(query).fetchall())) is not None:
                yield Test(let(plain, partial(is_too_wide, scale=scale)), rule.name, quote_value(text, TOO_WIDE))


def _type_tests(workspace: Workspace, fields: exp.Table, rules: Sequence[ColumnRule]) -> Iterator[Test]:
    resolver = JsonTypeResolver(workspace)
    for index, rule in enumerate(rules):
        if rule.read_as is not Plain.STRING or rule.check:
            part = column(f"f{index}")
            decoder = resolver.decoder(field_values(fields, index), rule.read_as, rule.name)
            value = decoder.read(part)
            value = let(value, partial(rule.check, type_=decoder.type)) if rule.check else value
            yield Test(fails(value, fill("NULLIF($part, 'null')", part=part)), rule.name, rule.reason(_shown(part)))


def _shape_tests(rules: tuple[ColumnRule, ...]) -> list[Test]:
    """The tests that need no types. What they find would otherwise fail a whole column."""
    record = column("record")
    names = field(record, "names")
    if rules:
        wanted = [rule.name.lower() for rule in rules]
        names = fill(
            "list_filter($names, lambda name: list_contains($wanted, lower(name)))", names=names, wanted=wanted
        )
    twice = let(names, repeated_name)
    tests = [
        Test(fill("$v IS NULL", v=VALUE), "", "the line is not valid JSON"),
        Test(fill("$record IS NULL", record=record), "", "a record must be an object"),
        Test(
            fill("$twice IS NOT NULL", twice=twice),
            "",
            fill("concat($a, $name)", a="it gives a field twice: ", name=twice),
        ),
    ]
    numeric = [rule.name for rule in rules if rule.read_as not in (Plain.STRING, Plain.FLOAT)]
    for name in numeric if rules else [""]:
        value = tagged_json.part_named(record, name) if name else VALUE
        has_odd = fill("list_bool_or($odd)", odd=list_transform(numbers_in(value), _is_inexact))
        is_bad = fill("CASE WHEN regexp_matches($v, $odd) THEN $has END", v=VALUE, odd=_ODD_NUMBER, has=has_odd)
        tests.append(Test(is_bad, name, f"it holds a number that is not finite, or has over {MAX_DIGITS} digits"))
    return tests


def _is_inexact(number: Expr) -> Expr:
    def has_no_type(plain: Expr) -> Expr:
        digits = {"whole": texts.whole_digits(plain), "scale": texts.scale_digits(plain)}
        return fill("$plain IS NULL OR $whole + $scale > $most", plain=plain, most=MAX_DIGITS, **digits)

    return fill("$number <> '' AND $wide", number=number, wide=let(texts.plain_number(number), has_no_type))


def _shown(value: Expr) -> Expr:
    template = """CASE WHEN starts_with($v, '" ') THEN $string ELSE $json END"""
    return fill(template, v=value, string=tagged_json.string_text(value), json=tagged_json.json_text(value))

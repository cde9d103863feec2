"""Decoders from text to scalar types."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from relix_dialects.duckdb.nanoseconds import has_nanoseconds, restore_nanoseconds
from relix_dialects.duckdb.templates import Transform, cast_to, column, fail, select
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.temporal_text import HAS_MONTHS
from relix_dialects.types import IN_NANOSECONDS, MAX_DIGITS, Exact, Plain, ValueType, exact, kind_of
from relix_federation.core.local_tables import Workspace
from relix_federation.decoding import texts
from relix_federation.decoding.decoders import VALUE, Decoder, failing_decoder, identity_decoder

NO_MONTHS = f" of exact length: it {HAS_MONTHS}"
_TOO_WIDE = f"and one column holds at most {MAX_DIGITS} in all"


def invalid_value_error(label: str, text: Expr, declared: ValueType) -> Expr:
    kind = "DOUBLE" if declared is Plain.FLOAT else kind_of(declared).upper()
    shown = fill("CASE WHEN length($text) > 80 THEN left($text, 80) || '…' ELSE rtrim($text) END", text=text)
    message: list[str | Expr] = [
        f"{label} holds '",
        shown,
        f"', which is not {'an' if kind == 'ARRAY' else 'a'} {kind}",
    ]
    if declared is Plain.DURATION:
        template = "CASE WHEN regexp_matches(ltrim($text, $quote), $months) THEN $why ELSE '' END"
        message.append(fill(template, text=text, quote='"', months=texts.CALENDAR_MONTHS, why=NO_MONTHS))
    return fail(*message)


def too_wide_message(label: str, whole: int, scale: int) -> str:
    return f"{label} has numbers with up to {whole} digits before the point and {scale} after it, {_TOO_WIDE}"


def reports_too_wide(error: BaseException) -> bool:
    """Whether an error has a `too_wide_message`. One that SQL raises has no class of its own."""
    return _TOO_WIDE in str(error)


def measured_type(whole: int | None, scale: int | None) -> Exact:
    """The type for numbers of the widest parts seen, which are None if there was no number."""
    return exact(whole or (0 if scale else 1), scale or 0)


def text_decoder(workspace: Workspace, values: Expr, declared: ValueType, label: str) -> Decoder:
    """The decoder from text to a declared scalar type."""
    if declared is Plain.STRING:
        return identity_decoder(declared)
    if declared is Plain.NUMBER:
        return number_decoder(workspace, values, label, doubles=False)
    decoder = _checked_decoder(declared, lambda text: texts.parse_text(texts.trim_blanks(text), declared), label)
    if declared not in IN_NANOSECONDS:
        return decoder
    profile = select({"fine": fill("bool_or($fine)", fine=has_nanoseconds(VALUE))}, values)
    return nanosecond_decoder(decoder, label) if workspace.run(profile).fetchall()[0][0] else decoder


def nanosecond_decoder(decoder: Decoder, label: str) -> Decoder:
    """A decoder from text to a TIME or TIMESTAMP, made to read its seventh to ninth places too."""
    type_ = IN_NANOSECONDS[decoder.type]
    return Decoder(type_, lambda text: restore_nanoseconds(decoder.read(text), text, type_, f"{label}: "))


def _checked_decoder(type_: ValueType, attempt: Transform, label: str) -> Decoder:
    def read(text: Expr) -> Expr:
        template = "CASE WHEN $text IS NOT NULL THEN COALESCE($value, $failure) END"
        return fill(template, text=text, value=attempt(text), failure=invalid_value_error(label, text, type_))

    return Decoder(type_, read)


def without_double_tag(text: Expr) -> Expr:
    return fill("CASE WHEN ends_with($text, 'd') THEN left($text, -1) ELSE $text END", text=text)


def number_decoder(workspace: Workspace, values: Expr, label: str, *, doubles: bool) -> Decoder:
    """The decoder from numeric text to the narrowest exact type. With `doubles`, a trailing `d` tags a double."""
    numbers = NumericText(doubles)
    rows = select({"text": VALUE, "plain": numbers.plain(VALUE)}, values)
    [(facts,)] = workspace.run(select({"facts": numbers.profile(column("text"), column("plain"))}, rows)).fetchall()
    return numbers.decoder(facts, label)


@dataclass(frozen=True)
class NumericText:
    """Profiles and decodes numeric text. Doubles are exact too, unless they keep their column from being so; it is then
    FLOAT.
    """

    doubles: bool

    def plain(self, text: Expr) -> Expr:
        """The text with no blank, tag or exponent; NULL if it is no finite number."""
        simple, other = texts.matches(text, texts.PLAIN_NUMBER), texts.plain_number(self._bare(text))
        if self.doubles:
            is_double = texts.matches(text, f"{texts.PLAIN_NUMBER}d")
            other = fill(
                "CASE WHEN $double THEN left($text, -1) ELSE $other END", double=is_double, text=text, other=other
            )
        return fill("CASE WHEN $simple THEN $text ELSE $other END", simple=simple, text=text, other=other)

    def profile(self, text: Expr, plain: Expr) -> Expr:
        """The aggregate that profiles a column for `decoder`."""
        return fill(
            """{'whole': max($whole), 'scale': max($scale), 'plain': bool_and($text IS NOT DISTINCT FROM $plain),
                'double': $doubles AND bool_or(ends_with($text, 'd')), 'special': bool_or($special)}""",
            whole=texts.whole_digits(plain),
            scale=texts.scale_digits(plain),
            doubles=self.doubles,
            special=self._is_special(text),
            text=text,
            plain=plain,
        )

    def decoder(self, facts: dict[str, Any], label: str) -> Decoder:
        type_ = measured_type(facts["whole"], facts["scale"])
        if facts["special"] or (facts["double"] and type_.precision > MAX_DIGITS):
            return _checked_decoder(Plain.FLOAT, lambda text: self._double(text, label), label)
        if type_.precision > MAX_DIGITS:
            return failing_decoder(
                f"{too_wide_message(label, type_.whole, type_.scale)}; round them, or declare STRING", exact(1)
            )
        if facts["plain"]:
            return Decoder(type_, lambda text: cast_to(text, type_))
        return _checked_decoder(type_, lambda text: cast_to(self.plain(text), type_), label)

    def _bare(self, text: Expr) -> Expr:
        return texts.trim_blanks(without_double_tag(text) if self.doubles else text)

    def _is_special(self, text: Expr) -> Expr:
        return fill("$doubles AND $text IN ('nand', 'infd', '-infd')", doubles=self.doubles, text=text)

    def _double(self, text: Expr, label: str) -> Expr:
        """The text as a double; an error for an exact number that is not the shortest text of its nearest double."""
        bare = self._bare(text)
        rounded = fail(
            f"{label} holds ",
            bare,
            ", which would be rounded to share a column with its floating-point numbers. "
            "Read the column as a STRING, or store all of it as one kind of number",
        )
        return fill(
            """CASE WHEN $special OR $plain IS NOT NULL THEN
                CASE WHEN ends_with($text, 'd') OR $own = $shortest THEN CAST($bare AS DOUBLE) ELSE $rounded END END""",
            special=self._is_special(text),
            plain=self.plain(text),
            text=text,
            own=_significant_digits(bare),
            shortest=_significant_digits(fill("CAST(CAST($bare AS DOUBLE) AS VARCHAR)", bare=bare)),
            bare=bare,
            rounded=rounded,
        )


def _significant_digits(text: Expr) -> Expr:
    return fill("trim(regexp_replace($text, '[eE].*|[-+.]', '', 'g'), '0')", text=text)

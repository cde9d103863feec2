"""Reading a column of text as a scalar type."""

from __future__ import annotations

from relix_dialects.portable import Expr
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType, exact, kind_of
from relix_federation.local import Workspace
from relix_federation.reading import texts
from relix_federation.reading.readings import VALUE, Reading, refusal, unchanged
from relix_federation.reading.templates import Step, column, fail, held_as, sql


def misfit(label: str, text: Expr, declared: ValueType) -> Expr:
    kind = kind_of(declared).upper()
    shown = sql("CASE WHEN length($text) > 80 THEN left($text, 80) || '…' ELSE rtrim($text) END", text=text)
    return fail(f"{label} holds '", shown, f"', which is not {'an' if kind == 'ARRAY' else 'a'} {kind}")


def too_wide(label: str, whole: int, scale: int) -> str:
    return (
        f"{label} has numbers with up to {whole} digits before the point and {scale} after it, "
        f"and one column holds at most {MAX_DIGITS} in all"
    )


def measured(whole: int | None, scale: int | None) -> Exact:
    """The type for numbers of the widest parts seen, which are None if there was no number."""
    return exact(whole or (0 if scale else 1), scale or 0)


def text_reading(workspace: Workspace, values: Expr, declared: ValueType, label: str) -> Reading:
    """Text as a declared scalar type."""
    if declared is Plain.STRING:
        return unchanged(declared)
    if declared is Plain.NUMBER:
        return number_reading(workspace, values, label, doubles=False)
    return _checked(declared, lambda text: texts.value_of(texts.trimmed(text), declared), label)


def _checked(type_: ValueType, attempt: Step, label: str) -> Reading:
    def read(text: Expr) -> Expr:
        template = "CASE WHEN $text IS NOT NULL THEN COALESCE($value, $failure) END"
        return sql(template, text=text, value=attempt(text), failure=misfit(label, text, type_))

    return Reading(type_, read)


def without_double_mark(text: Expr) -> Expr:
    return sql("CASE WHEN ends_with($text, 'd') THEN left($text, -1) ELSE $text END", text=text)


def number_reading(workspace: Workspace, values: Expr, label: str, *, doubles: bool) -> Reading:
    """Numeric text as the narrowest exact type. With `doubles`, a trailing `d` marks a double.

    Doubles are exact too, unless they are what keeps the column from being so. It is then FLOAT.
    """

    def bare(text: Expr) -> Expr:
        return texts.trimmed(without_double_mark(text) if doubles else text)

    def plain(text: Expr) -> Expr:
        template = "CASE WHEN $simple THEN $text ELSE $other END"
        simple = texts.matches(text, texts.PLAIN_NUMBER)
        return sql(template, simple=simple, text=text, other=texts.plain_number(bare(text)))

    def is_special(text: Expr) -> Expr:
        return sql("$doubles AND $text IN ('nand', 'infd', '-infd')", doubles=doubles, text=text)

    survey = sql(
        """SELECT max($whole), max($scale), bool_and(v IS NOT DISTINCT FROM n),
                  $doubles AND bool_or(ends_with(v, 'd')), bool_or($special)
           FROM (SELECT v, $plain AS n FROM $values)""",
        whole=texts.whole_digits(column("n")),
        scale=texts.scale_digits(column("n")),
        doubles=doubles,
        special=is_special(VALUE),
        plain=plain(VALUE),
        values=values,
    )
    [(whole, scale, all_plain, has_double, has_special)] = workspace.run(survey).fetchall()
    type_ = measured(whole, scale)
    if has_special or (has_double and type_.precision > MAX_DIGITS):
        double = "CASE WHEN $special OR $plain IS NOT NULL THEN CAST($bare AS DOUBLE) END"
        return _checked(Plain.FLOAT, lambda v: sql(double, special=is_special(v), plain=plain(v), bare=bare(v)), label)
    if type_.precision > MAX_DIGITS:
        return refusal(too_wide(label, type_.whole, type_.scale), exact(1))
    if all_plain:
        return Reading(type_, lambda text: held_as(text.copy(), type_))
    return _checked(type_, lambda text: held_as(plain(text), type_), label)

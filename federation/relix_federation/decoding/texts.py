"""Text to value, in the language's own forms. Text that does not fit gives NULL."""

from __future__ import annotations

from relix_dialects import temporal_text
from relix_dialects.duckdb.templates import cases, field, let, list_transform
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import FLOAT_DIGITS, Plain, ValueType

# A number with no exponent.
PLAIN_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)"
# As an INTERVAL is written: `1 week 2 days 03:30 ago`. A unit's first letter tells which it is.
_FRACTIONAL = r"[+-]?(?:\d{1,12}(?:\.\d{0,9})?|\.\d{1,9})"
_PART = rf"({_FRACTIONAL})\s*(weeks?|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|[wdhms])"
_CLOCK = r"([+-]?)(\d{1,12}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,9})?))?"
_INTERVAL = rf"(?i)(?:(?:\s*{_PART})+(?:\s*{_CLOCK})?|{_CLOCK})(?:\s+ago)?"
# The start of a duration that has months or years, in either form.
CALENDAR_MONTHS = r"(?i)^\s*[+-]?P[+-]?\d+[YM]|^[\s+-]*\d[\d.]*\s*(?:years?|yrs?|y|quarters?|months?|mons?)\b"
_DECIMAL = "CAST(COALESCE(NULLIF($text, ''), '0') AS DECIMAL(30, 9))"


def trim_blanks(text: Expr) -> Expr:
    return fill("trim($text, $blanks)", text=text, blanks=" \t\r\n\u00a0")


def matches(text: Expr, pattern: str) -> Expr:
    return fill("regexp_full_match($text, $pattern)", text=text, pattern=pattern)


def plain_number(text: Expr) -> Expr:
    """A number's text without its exponent. DuckDB's own cast of an exponent can lose digits."""
    return let(
        text,
        lambda v: fill(
            "CASE WHEN $plain THEN $v WHEN $scientific THEN $shifted END",
            v=v,
            plain=matches(v, PLAIN_NUMBER),
            scientific=matches(v, PLAIN_NUMBER + r"[eE][+-]?0*\d{1,4}"),
            shifted=_expand_exponent(v),
        ),
    )


def _expand_exponent(text: Expr) -> Expr:
    parts = fill(
        r"""{'digits': regexp_replace($v, '[eE].*|[-+.]', '', 'g'),
             'point': length(regexp_extract($v, '\d*[.eE]')) - 1 + CAST(regexp_extract($v, '[+-]?\d+$') AS INT)}""",
        v=text,
    )
    moved = """
        CASE WHEN starts_with($v, '-') THEN '-' ELSE '' END ||
        CASE WHEN $point <= 0 THEN '0.' || repeat('0', -$point) || $digits
             WHEN $point >= length($digits) THEN $digits || repeat('0', $point - length($digits))
             ELSE left($digits, $point) || '.' || substr($digits, $point + 1) END"""
    return let(parts, lambda p: fill(moved, v=text, point=field(p, "point"), digits=field(p, "digits")))


def whole_digits(plain: Expr) -> Expr:
    # Trimming is slow, so it is only done where it has an effect.
    template = "strlen(CASE WHEN $plain >= '1' THEN $whole ELSE ltrim($whole, '+-0') END)"
    return fill(template, plain=plain, whole=fill("split_part($plain, '.', 1)", plain=plain))


def scale_digits(plain: Expr) -> Expr:
    template = "strlen(CASE WHEN ends_with($plain, '0') THEN rtrim($fraction, '0') ELSE $fraction END)"
    return fill(template, plain=plain, fraction=fill("split_part($plain, '.', 2)", plain=plain))


def parse_text(text: Expr, type_: ValueType) -> Expr:
    """Parses trimmed text as a boolean, a double, or a type with a text form."""
    return let(text, lambda v: _parse_text(v, type_))


def _parse_text(v: Expr, type_: ValueType) -> Expr:
    # A file's forms are a little wider than the language's, and these read them faster.
    # The patterns come first because DuckDB's casts also take `epoch`, `24:00`, the year 0 and much else.
    match type_:
        case Plain.BOOLEAN:
            return fill(
                "CASE WHEN lower($v) IN ('true', '1') THEN TRUE WHEN lower($v) IN ('false', '0') THEN FALSE END", v=v
            )
        case Plain.FLOAT:
            return _parse_double(v)
        case Plain.DATE:
            return fill("CASE WHEN $v LIKE '____-__-__' AND $v >= '0001' THEN TRY_CAST($v AS DATE) END", v=v)
        case Plain.TIME:
            return fill("CASE WHEN $fits THEN TRY_CAST($v AS TIME) END", v=v, fits=matches(v, temporal_text.TIME))
        case Plain.TIMESTAMP:
            moment = """
                CASE WHEN $fits AND $v >= '0001' THEN
                    CASE WHEN substr($v, -6, 1) IN ('+', '-')
                    THEN TRY_CAST(left($v, -6) AS TIMESTAMP) - to_minutes(
                        CAST(substr($v, -6, 3) AS INT) * 60 + CAST(substr($v, -6, 1) || right($v, 2) AS INT))
                    ELSE TRY_CAST(rtrim($v, 'Z') AS TIMESTAMP) END
                END"""
            return fill(
                moment, v=v, fits=matches(v, f"{temporal_text.DATE}[T ]{temporal_text.TIME}{temporal_text.OFFSET}?")
            )
    value = fill(TEXT_FORMS[type_].read_sql, a=v)
    if type_ is Plain.DURATION:
        return fill("COALESCE($iso, $other)", iso=value, other=cases([(matches(v, _INTERVAL), _parse_interval(v))]))
    return value


def _parse_double(v: Expr) -> Expr:
    """Text that prints a double to any number of digits. One with other digits would be rounded, so it does not fit."""
    digits = "trim(regexp_replace({}, '[eE].*|[-+.]', '', 'g'), '0')".format
    own, shortest = digits("$v"), digits("CAST($double AS VARCHAR)")
    printed = digits(f"printf('%.*e', least(length({own}) - 1, 800), $double)")
    template = f"""CASE WHEN $plain AND length($v) <= {FLOAT_DIGITS} THEN $double
        WHEN $special THEN $double WHEN NOT $number THEN NULL WHEN {own} = {shortest} THEN $double
        WHEN {own} = {printed} THEN $double END"""
    return fill(
        template,
        v=v,
        double=fill("TRY_CAST($v AS DOUBLE)", v=v),
        plain=matches(v, PLAIN_NUMBER),
        number=matches(v, PLAIN_NUMBER + r"(?:[eE][+-]?\d+)?"),
        special=matches(v, "(?i)nan|[+-]?inf(?:inity)?"),
    )


def _parse_interval(v: Expr) -> Expr:
    def of_part(part: Expr) -> Expr:
        return fill(
            """$amount * CASE regexp_extract($part, '[a-z]')
                WHEN 'w' THEN 604800 WHEN 'd' THEN 86400 WHEN 'h' THEN 3600 WHEN 'm' THEN 60 ELSE 1 END""",
            amount=fill(_DECIMAL, text=fill("regexp_extract($part, $pattern)", part=part, pattern=_FRACTIONAL)),
            part=part,
        )

    sign, *clock = (fill("regexp_extract($v, $pattern, $n)", v=v, pattern=_CLOCK, n=n) for n in (1, 2, 3, 4))
    seconds = fill(
        "COALESCE(list_sum($parts), 0) + (($h * 60 + $m) * 60 + $s) * CAST($sign || '1' AS INT)",
        parts=list_transform(fill("regexp_extract_all(lower($v), $pattern)", v=v, pattern=_PART), of_part),
        sign=sign,
        **{unit: fill(_DECIMAL, text=text) for unit, text in zip("hms", clock, strict=True)},
    )
    template = """CASE WHEN $length = trunc($length) THEN to_microseconds(TRY_CAST(
        $length * CASE WHEN ends_with(lower($v), 'ago') THEN -1 ELSE 1 END AS BIGINT)) END"""
    return let(fill("$seconds * 1000000", seconds=seconds), lambda length: fill(template, v=v, length=length))


def number_display(plain: Expr) -> Expr:
    """A number's text with no plus, no needless zero and no bare point."""
    return fill(
        r"""regexp_replace(regexp_replace(regexp_replace(regexp_replace($plain,
                '^(?:\+|(-))?0*', '\10'), '^(-?)0(\d)', '\1\2'), '\.0*$|(\.\d*[1-9])0+$', '\1'), '^-0$', '0')""",
        plain=plain,
    )

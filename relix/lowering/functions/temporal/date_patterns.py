"""TO_CHAR's patterns for dates. A constant one becomes plain text operations, which a source can compute."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nanoseconds, nested
from relix.lowering.scalars.display import concat, display
from relix.lowering.scalars.matching import matches
from relix.lowering.scalars.times import calendar, temporal
from relix.lowering.scalars.times.calendar import field, integer_arithmetic
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal, type_of
from relix_dialects.types import ListOf, Plain

Extractor = Callable[[ScalarContext, Expr], Expr]

_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday"
_NAME_WIDTH = 9
# A longer pattern is read as the query runs, since backends limit an expression's depth.
_MOST_PIECES = 64


def _field(name: Op, modulo: int | None = None) -> Extractor:
    return lambda context, value: temporal.floor_mod(field(name, value), modulo) if modulo else field(name, value)


def _hour_of_twelve(context: ScalarContext, value: Expr) -> Expr:
    return integer_arithmetic(
        context, temporal.floor_mod(integer_arithmetic(context, field(Op.HOUR, value), "-", 1), 12), "+", 1
    )


def _week_of_year(context: ScalarContext, value: Expr) -> Expr:
    return calendar.quotient(context, integer_arithmetic(context, field(Op.DAY_OF_YEAR, value), "+", 6), 7)


def _microsecond(context: ScalarContext, value: Expr) -> Expr:
    return temporal.floor_mod(temporal.microseconds(nanoseconds.floor(value)), temporal.SECOND)


def _half_of_day(context: ScalarContext, value: Expr) -> Expr:
    return calendar.quotient(context, field(Op.HOUR, value), 12)


# Each code for a number: its width, and its value.
_NUMBERS: dict[str, tuple[int, Extractor]] = {
    "YYYY": (4, _field(Op.YEAR)),
    **{"Y" * width: (width, _field(Op.YEAR, 10**width)) for width in (3, 2, 1)},
    "IYYY": (4, _field(Op.ISO_YEAR)),
    "Q": (1, _field(Op.QUARTER)),
    "MM": (2, _field(Op.MONTH)),
    "DDD": (3, _field(Op.DAY_OF_YEAR)),
    "DD": (2, _field(Op.DAY)),
    "D": (1, lambda context, value: integer_arithmetic(context, field(Op.WEEKDAY, value), "+", 1)),
    "ID": (1, _field(Op.ISO_WEEKDAY)),
    "IW": (2, _field(Op.ISO_WEEK)),
    "WW": (2, _week_of_year),
    "HH24": (2, _field(Op.HOUR)),
    **dict.fromkeys(("HH12", "HH"), (2, _hour_of_twelve)),
    "MI": (2, _field(Op.MINUTE)),
    "SS": (2, _field(Op.SECOND)),
    "MS": (3, lambda context, value: calendar.quotient(context, _microsecond(context, value), 1000)),
    "US": (6, _microsecond),
}
# Each code for a word: its width, the number that picks the word, and the words by that number.
_WORDS: dict[str, tuple[int, Extractor, dict[int, str]]] = {
    "MONTH": (_NAME_WIDTH, _field(Op.MONTH), dict(enumerate(_MONTHS.split(), 1))),
    "MON": (3, _field(Op.MONTH), {n: name[:3] for n, name in enumerate(_MONTHS.split(), 1)}),
    "DAY": (_NAME_WIDTH, _field(Op.WEEKDAY), dict(enumerate(_DAYS.split()))),
    "DY": (3, _field(Op.WEEKDAY), {n: name[:3] for n, name in enumerate(_DAYS.split())}),
    **dict.fromkeys(("AM", "PM"), (2, _half_of_day, {0: "AM", 1: "PM"})),
    **dict.fromkeys(("A.M.", "P.M."), (4, _half_of_day, {0: "A.M.", 1: "P.M."})),
}


def _number(width: int, read: Extractor, context: ScalarContext, value: Expr) -> Expr:
    digits = display(read(context, value))
    if width <= 1:
        return digits
    return sql.call(Op.RIGHT, Plain.STRING, concat(["0" * (width - 1), digits]), sql.literal(width))


def _word(words: dict[int, str], read: Extractor, context: ScalarContext, value: Expr) -> Expr:
    branches = [(sql.literal(number), sql.literal(word)) for number, word in words.items()]
    return sql.case(Plain.STRING, branches, None, read(context, value))


def _any_case(code: str) -> str:
    """As a regular expression. Python's and DuckDB's own flags for this differ outside ASCII."""
    return "".join(f"[{each}{each.lower()}]" for each in code)


def _code_formatters() -> Iterator[tuple[str, Extractor]]:
    """A regular expression for each way to write a code, and its text. The first that matches a code applies."""
    for prefix in ("", _any_case("FM")):
        for code, (width, read) in _NUMBERS.items():
            yield prefix + _any_case(code), partial(_number, 0 if prefix else width, read)
        for code, (width, read, words) in _WORDS.items():
            cases = ((code[0].lower(), str.lower), (code[:2], str.upper), ("", str))
            for start, change in cases:
                rendered = {n: change(word).ljust(0 if prefix else width) for n, word in words.items()}
                yield prefix + re.escape(start) + _any_case(code[len(start) :]), partial(_word, rendered, read)


@cache
def _pieces() -> str:
    """A regular expression for one piece of a pattern: quoted text, the longest code, or any other character."""
    codes = "|".join(map(_any_case, sorted([*_NUMBERS, *_WORDS], key=len, reverse=True)))
    return f'(?s)"[^"]*"?|(?:{_any_case("FM")})?(?:{codes})|.'


def format_date(context: ScalarContext, value: Expr, pattern: Expr) -> Expr:
    """A DATE or TIMESTAMP, written in a pattern."""
    pieces = re.findall(_pieces(), constant_of(pattern)) if is_literal(pattern) else None
    if pieces is None or len(pieces) > _MOST_PIECES:
        return sql.let_all([value, pattern], partial(_format_by_row, context))
    return sql.let(value, lambda bound: _format_constant(context, bound, pieces))


def _format_constant(context: ScalarContext, value: Expr, pieces: list[str]) -> Expr:
    parts: list[str | Expr] = []
    for piece in pieces:
        if write := next((write for regex, write in _code_formatters() if re.fullmatch(regex, piece)), None):
            parts.append(write(context, value))
        elif parts and isinstance(parts[-1], str):
            parts[-1] += piece.replace('"', "")
        else:
            parts.append(piece.replace('"', ""))
    text = concat(parts or [""])
    return _unless_null(value, text) if is_literal(text) else text


def _format_by_row(context: ScalarContext, value: Expr, pattern: Expr) -> Expr:
    def rendered(piece: Expr) -> Expr:
        branches = [
            (matches(piece, sql.literal(f"^{regex}$")), write(context, value)) for regex, write in _code_formatters()
        ]
        return sql.case(Plain.STRING, branches, sql.call(Op.REPLACE, Plain.STRING, piece, *map(sql.literal, ('"', ""))))

    pieces = sql.call(Op.ALL_MATCHES, ListOf(Plain.STRING), pattern, sql.literal(_pieces()))
    return _unless_null(
        value, sql.call(Op.JOIN_TEXTS, Plain.STRING, nested.map_elements(pieces, rendered), sql.literal(""))
    )


def _unless_null(value: Expr, text: Expr) -> Expr:
    return sql.case(type_of(text), [(sql.is_not_null(value), text)])

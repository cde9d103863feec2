"""Numbers laid out for people, in DuckDB. Each operation takes the display text of a number that is already rounded."""

from __future__ import annotations

from typing import Any

from relix_dialects.dialect import Spellings
from relix_dialects.duckdb.forms import bind, form, lambda_of, template
from relix_dialects.portable import Expr

_SIGN = "f_regexp_extract(x.n, '^-?')"
_WHOLE, _FRACTION = "f_regexp_extract(x.n, '[0-9]+')", "f_split_part(x.n, '.', 2)"

_WITH_COMMAS = rf"""{_SIGN} || f_ltrim(f_reverse(f_regexp_replace(f_reverse({_WHOLE}), '...', '\0,', 'g')), ',')
    || CASE WHEN x.p > 0 THEN '.' || f_rpad({_FRACTION}, CAST(x.p AS INTEGER), '0') WHEN x.p <= 0 THEN '' END"""

# x.p is the pattern in 9 0 . and , alone; y.w and y.f are its places before and after the point.
_PLACES = """{'w': f_replace(f_split_part(x.p, '.', 1), ',', ''), 'f': f_replace(f_split_part(x.p, '.', 2), ',', '')}"""
_SHOWN = f"CASE WHEN f_contains(x.p, '.') THEN f_ltrim({_WHOLE}, '0') ELSE {_WHOLE} END"
# A character for each place: a digit, or a space for a zero that is not shown.
_CHARACTERS = f"""CASE WHEN f_length({_SHOWN}) > f_length(y.w) THEN f_repeat('#', f_length(y.w || y.f)) ELSE
    f_repeat(' ', f_length(y.w) - f_greatest(f_length({_SHOWN}), f_length(f_ltrim(y.w, '9'))))
    || f_repeat('0', f_length(f_ltrim(y.w, '9')) - f_length({_SHOWN})) || {_SHOWN} || {_FRACTION}
    || f_repeat('0', f_length(CASE WHEN x.fm THEN f_rtrim(y.f, '9') ELSE y.f END) - f_length({_FRACTION})) END"""
_FILLED = """CASE WHEN f_substring(x.p, i, 1) IN ('.', ',') THEN f_substring(x.p, i, 1)
    ELSE f_substring(z, f_length(f_translate(f_left(x.p, i), '.,', '')), 1) END"""
_SIGNED = f"""{_SIGN} || f_ltrim(
    f_list_aggr(f_list_transform(f_generate_series(1, f_length(x.p)), $fill), 'string_agg', ''), ' ,')"""
_ALIGNED = "CASE WHEN x.fm THEN f_rtrim(y, ',') ELSE f_lpad(y, CAST(f_length(x.p) + 1 AS INTEGER), ' ') END"


def _with_commas(node: Expr, parts: dict[str, Any]) -> Expr:
    text, places = parts["expressions"]
    return bind("x", form("{'n': $n, 'p': $places}", n=text, places=places), form(_WITH_COMMAS))


def _pictured(node: Expr, parts: dict[str, Any]) -> Expr:
    text, pattern = parts["expressions"]
    given = form(
        "{'n': $n, 'p': f_translate($a, 'DdGgFfMm', '..,,'), 'fm': f_regexp_matches($b, '^[Ff]')}",
        n=text,
        a=pattern,
        b=pattern.copy(),
    )
    signed = bind("z", bind("y", form(_PLACES), form(_CHARACTERS)), form(_SIGNED, fill=lambda_of("i", form(_FILLED))))
    return bind("x", given, bind("y", signed, form(_ALIGNED)))


PICTURES: Spellings = {
    # with_commas(text, places): with that many decimals, and a comma between thousands.
    "with_commas": _with_commas,
    # pictured(text, pattern): in a valid pattern of TO_CHAR's, which has `pictured_places` decimals.
    "pictured": _pictured,
    "pictured_places": template("f_length(f_regexp_replace($a, '^[^.Dd]*|[^90]', '', 'g'))"),
}

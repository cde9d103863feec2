"""Number formats in DuckDB. Each operation takes the display text of a number that is already rounded."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translation, Translations
from relix_dialects.duckdb.templates import bind, lambda_of, template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, is_literal
from relix_dialects.templates import fill_template

# $n is the number's text, and $how its places or its pattern.
_SIGN = "f_regexp_extract($n, '^-?')"
_WHOLE, _FRACTION = "f_regexp_extract($n, '[0-9]+')", "f_split_part($n, '.', 2)"

_WITH_COMMAS = rf"""{_SIGN} || f_ltrim(f_reverse(f_regexp_replace(f_reverse({_WHOLE}), '...', '\0,', 'g')), ',')
    || CASE WHEN $how > 0 THEN '.' || f_rpad({_FRACTION}, CAST($how AS INTEGER), '0') WHEN $how <= 0 THEN '' END"""

# The pattern in 9 0 . and , alone; and its places before and after the point.
_PICTURE = "f_translate($how, 'DdGgFfMm', '..,,')"
_BEFORE, _AFTER = (f"f_replace(f_split_part({_PICTURE}, '.', {side}), ',', '')" for side in (1, 2))
_IS_BARE = "f_regexp_matches($how, '^[Ff]')"
_SHOWN = f"CASE WHEN f_contains({_PICTURE}, '.') THEN f_ltrim({_WHOLE}, '0') ELSE {_WHOLE} END"
# A character for each place, where y is the whole digits that are shown. A space stands for a leading zero.
_CHARACTERS = f"""CASE WHEN f_length(y) > f_length({_BEFORE}) THEN f_repeat('#', f_length({_BEFORE} || {_AFTER})) ELSE
    f_lpad(f_repeat('0', f_length(f_ltrim({_BEFORE}, '9')) - f_length(y)) || y, CAST(f_length({_BEFORE}) AS INT), ' ')
    || {_FRACTION} || f_repeat('0',
        f_length(CASE WHEN {_IS_BARE} THEN f_rtrim({_AFTER}, '9') ELSE {_AFTER} END) - f_length({_FRACTION})) END"""
# What stands at position y of the picture, where z is those characters.
_FILLED = f"""CASE WHEN f_substring({_PICTURE}, y, 1) IN ('.', ',') THEN f_substring({_PICTURE}, y, 1)
    ELSE f_substring(z, f_length(f_translate(f_left({_PICTURE}, y), '.,', '')), 1) END"""
_SIGNED = f"""{_SIGN} || f_ltrim(
    f_list_aggr(f_list_transform(f_generate_series(1, f_length({_PICTURE})), $fill), 'string_agg', ''), ' ,')"""
_ALIGNED = f"CASE WHEN {_IS_BARE} THEN f_rtrim(y, ',') ELSE f_lpad(y, CAST(f_length({_PICTURE}) + 1 AS INT), ' ') END"


def _number_format(body: Callable[..., Expr]) -> Translation:
    """`body(n=…, how=…)`, which may repeat both. A constant stays one, so that DuckDB works it out only once."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        text, how = parts["expressions"]
        if is_literal(node.expressions[1]):
            return bind("x", text, body(n=exp.Var(this="x"), how=how))
        both = fill_template("f_row($a, $b)", a=text, b=how)
        return bind(
            "x", both, body(n=fill_template("f_struct_extract(x, 1)"), how=fill_template("f_struct_extract(x, 2)"))
        )

    return translation


def _apply_picture(**given: Expr) -> Expr:
    characters = bind("y", fill_template(_SHOWN, **given), fill_template(_CHARACTERS, **given))
    signed = bind(
        "z", characters, fill_template(_SIGNED, fill=lambda_of("y", fill_template(_FILLED, **given)), **given)
    )
    return bind("y", signed, fill_template(_ALIGNED, **given))


NUMBER_FORMATS: Translations = {
    Op.GROUP_THOUSANDS: _number_format(partial(fill_template, _WITH_COMMAS)),
    Op.FORMAT_NUMBER: _number_format(_apply_picture),
    Op.FORMAT_PLACES: template("f_length(f_regexp_replace($a, '^[^.Dd]*.?|[^90]', '', 'g'))"),
}

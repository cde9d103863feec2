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
from relix_dialects.templates import fill

# $n is the number's text, and $how its places or its pattern.
_SIGN = "regexp_extract($n, '^-?')"
_WHOLE, _FRACTION = "regexp_extract($n, '[0-9]+')", "split_part($n, '.', 2)"

_WITH_COMMAS = rf"""{_SIGN} || ltrim(reverse(regexp_replace(reverse({_WHOLE}), '...', '\0,', 'g')), ',')
    || CASE WHEN $how > 0 THEN '.' || rpad({_FRACTION}, CAST($how AS INTEGER), '0') WHEN $how <= 0 THEN '' END"""

# The pattern in 9 0 . and , alone; and its places before and after the point.
_PICTURE = "translate($how, 'DdGgFfMm', '..,,')"
_BEFORE, _AFTER = (f"replace(split_part({_PICTURE}, '.', {side}), ',', '')" for side in (1, 2))
_IS_BARE = "regexp_matches($how, '^[Ff]')"
_SHOWN = f"CASE WHEN contains({_PICTURE}, '.') THEN ltrim({_WHOLE}, '0') ELSE {_WHOLE} END"
# A character for each place, where y is the whole digits that are shown. A space stands for a leading zero.
_CHARACTERS = f"""CASE WHEN length(y) > length({_BEFORE}) THEN repeat('#', length({_BEFORE} || {_AFTER})) ELSE
    lpad(repeat('0', length(ltrim({_BEFORE}, '9')) - length(y)) || y, CAST(length({_BEFORE}) AS INT), ' ')
    || {_FRACTION} || repeat('0',
        length(CASE WHEN {_IS_BARE} THEN rtrim({_AFTER}, '9') ELSE {_AFTER} END) - length({_FRACTION})) END"""
# What stands at position y of the picture, where z is those characters.
_FILLED = f"""CASE WHEN substring({_PICTURE}, y, 1) IN ('.', ',') THEN substring({_PICTURE}, y, 1)
    ELSE substring(z, length(translate(left({_PICTURE}, y), '.,', '')), 1) END"""
_SIGNED = f"""{_SIGN} || ltrim(
    list_aggr(list_transform(generate_series(1, length({_PICTURE})), $fill), 'string_agg', ''), ' ,')"""
_ALIGNED = f"CASE WHEN {_IS_BARE} THEN rtrim(y, ',') ELSE lpad(y, CAST(length({_PICTURE}) + 1 AS INT), ' ') END"


def _number_format(body: Callable[..., Expr]) -> Translation:
    """`body(n=…, how=…)`, which may repeat both. A constant stays one, so that DuckDB works it out only once."""

    def translation(node: Expr, parts: dict[str, Any]) -> Expr:
        text, how = parts["expressions"]
        if is_literal(node.expressions[1]):
            return bind("x", text, body(n=exp.Var(this="x"), how=how))
        both = fill("row($a, $b)", a=text, b=how)
        return bind("x", both, body(n=fill("struct_extract(x, 1)"), how=fill("struct_extract(x, 2)")))

    return translation


def _apply_picture(**given: Expr) -> Expr:
    characters = bind("y", fill(_SHOWN, **given), fill(_CHARACTERS, **given))
    signed = bind("z", characters, fill(_SIGNED, fill=lambda_of("y", fill(_FILLED, **given)), **given))
    return bind("y", signed, fill(_ALIGNED, **given))


NUMBER_FORMATS: Translations = {
    Op.GROUP_THOUSANDS: _number_format(partial(fill, _WITH_COMMAS)),
    Op.FORMAT_NUMBER: _number_format(_apply_picture),
    Op.FORMAT_PLACES: template("length(regexp_replace($a, '^[^.Dd]*.?|[^90]', '', 'g'))"),
}

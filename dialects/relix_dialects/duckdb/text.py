"""Text in DuckDB: the string functions, and the display text of each scalar type."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from sqlglot import exp

from relix_dialects.dialect import Translations
from relix_dialects.duckdb.nanoseconds import display_nanoseconds
from relix_dialects.duckdb.templates import bind, cast_to, evaluate_once, lambda_of, let, repeating_template, template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.sql import copy_infix, function, like_escaped, named, string
from relix_dialects.templates import fill
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import Exact, Plain, ValueType

_SPACE = r"[\x{9}-\x{D}\x{1C}-\x{20}\x{1680}\x{2000}-\x{2006}\x{2008}-\x{200A}\x{2028}\x{2029}\x{205F}\x{3000}]"
_CASED = r"[\p{Lu}\p{Ll}\p{Lt}]"
_IGNORABLE = r"[\p{Mn}\p{Me}\p{Cf}\p{Lm}\p{Sk}'.:\x{B7}\x{2018}\x{2019}]"
# No character past this one changes its length with its case.
_LAST_EXPANDING = 0xFB17


def text_constant(value: str) -> Expr:
    if "\0" not in value:
        return string(value)
    return function("concat_ws", fill("chr(0)"), *map(string, value.split("\0")))


@cache
def _find_expansions(change: Callable[[str], str]) -> dict[str, str]:
    """The characters that become several, which DuckDB's one-to-one mapping gets wrong."""
    return {each: change(each) for each in map(chr, range(0x80, _LAST_EXPANDING + 1)) if len(change(each)) > 1}


def _full_case(name: str, change: Callable[[str], str], value: Expr) -> Expr:
    special = _find_expansions(change)
    one = fill(
        f"COALESCE(list_extract($changed, nullif(instr($special, y), 0)), {name}(y))",
        special=string("".join(special)),
        changed=exp.Array(expressions=[string(each) for each in special.values()]),
    )
    return fill(
        f"""CASE WHEN regexp_matches($a, $any)
            THEN array_to_string(list_transform(string_split($a, ''), $one), '') ELSE {name}($a) END""",
        a=value,
        any=string(f"[{''.join(special)}]"),
        one=lambda_of("y", one),
    )


def _upper(node: Expr, parts: dict[str, Any]) -> Expr:
    return evaluate_once(node.expressions[0], parts["expressions"][0], lambda a: _full_case("upper", str.upper, a))


def _lower(node: Expr, parts: dict[str, Any]) -> Expr:
    final_sigma = string(f"({_CASED}{_IGNORABLE}*)Σ({_IGNORABLE}*(?:[^{_CASED[1:-1]}{_IGNORABLE[1:-1]}]|$))")
    text = r"CASE WHEN contains($a, 'Σ') THEN regexp_replace($a, $final, '\1ς\2', 'g') ELSE $a END"
    marked = evaluate_once(node.expressions[0], parts["expressions"][0], lambda a: fill(text, a=a, final=final_sigma))
    return bind("x", marked, _full_case("lower", str.lower, exp.Var(this="x")))


_PLAIN_DECIMAL = r"""regexp_replace(regexp_replace(regexp_replace(
    $a, '^(-?)\.', '\10.'), '(\.[0-9]*?)0+$', '\1'), '\.$', '')"""

# A double's text may have an exponent: y is its digits, and z where the point goes among them.
_FLOAT_DIGITS = "regexp_replace(split_part(x, 'e', 1), '[-.]', '', 'g')"
_FLOAT_POINT = "CAST(split_part(x, 'e', 2) AS BIGINT) + 1"
_FLOAT_WITHOUT_EXPONENT = """regexp_extract(x, '^-?') || CASE
    WHEN z <= 0 THEN '0.' || repeat('0', -z) || y
    WHEN z >= length(y) THEN y || repeat('0', z - length(y))
    ELSE left(y, z) || '.' || substring(y, z + 1) END"""


def display_text(value: Expr, type_: ValueType) -> Expr:
    """The language's display text of a scalar."""
    as_text = fill("CAST($a AS VARCHAR)", a=value)
    match type_:
        case Exact() if type_.scale:
            return fill(_PLAIN_DECIMAL, a=as_text)
        case Plain.FLOAT:
            spelled_out = bind(
                "y",
                fill(_FLOAT_DIGITS),
                bind("z", fill(_FLOAT_POINT), fill(_FLOAT_WITHOUT_EXPONENT)),
            )
            text = r"""CASE WHEN contains(x, 'e') THEN $long WHEN x IN ('nan', '-nan') THEN 'NaN'
                WHEN x = '-0.0' THEN '0' ELSE regexp_replace(x, '\.0$', '') END"""
            return bind("x", as_text, fill(text, long=spelled_out))
        case Plain.TIME_NS | Plain.TIMESTAMP_NS:
            return let(value, lambda bound: display_nanoseconds(bound, type_))
    if type_ not in TEXT_FORMS:
        return as_text
    text = TEXT_FORMS[type_].show_sql
    if type(value) is exp.Column or text.count("$a") == 1:
        return fill(text, a=value)
    return bind("x", value, fill(text, a=exp.Var(this="x")))


TEXT: Translations = {
    exp.Like: copy_infix,
    **{name: named(name) for name in (Op.LENGTH, Op.LEFT, Op.RIGHT, Op.SUBSTRING, Op.REPLACE, Op.REPEAT)},
    **{name: named(name) for name in (Op.MD5, Op.SHA1, Op.SHA256)},
    Op.LIKE_ESCAPED: like_escaped,
    Op.POSITION: named("instr"),
    Op.CONCAT_WITH: named("concat_ws"),
    Op.LPAD: template("lpad($a, CAST($b AS INTEGER), $c)"),
    Op.RPAD: template("rpad($a, CAST($b AS INTEGER), $c)"),
    # DuckDB's own keeps an accent after its letter.
    Op.REVERSE: repeating_template(
        """CASE WHEN strlen($a) = length($a) THEN reverse($a)
        ELSE array_to_string(list_reverse(string_split($a, '')), '') END"""
    ),
    Op.SPLIT_PART: template(
        "CASE WHEN $b = '' THEN repeat($a, CAST(abs($c) = 1 AS BIGINT)) ELSE split_part($a, $b, $c) END"
    ),
    Op.NATIVE_PARSE: lambda node, parts: exp.TryCast(**cast_to(parts["expressions"][0], type_of(node)).args),
    Op.UPPER: _upper,
    Op.LOWER: _lower,
    Op.TRIM: template(f"regexp_replace($a, '^{_SPACE}+|{_SPACE}+$', '', 'g')"),
    Op.LTRIM: template(f"regexp_replace($a, '^{_SPACE}+', '')"),
    Op.RTRIM: template(f"regexp_replace($a, '{_SPACE}+$', '')"),
    Op.CHARACTER: template("chr(CAST($a AS INTEGER))"),
    Op.CODE_POINT: template("CAST(unicode($a) AS BIGINT)"),
    Op.DISPLAY: lambda node, parts: display_text(parts["expressions"][0], type_of(node.expressions[0])),
    # TRY takes nothing that may raise an error of ours, so its operand is bound first.
    Op.FROM_UTF8: lambda node, parts: bind("x", parts["expressions"][0], fill("try(decode(x))")),
    Op.JSON_STRING: template("CAST(to_json($a) AS VARCHAR)"),
}

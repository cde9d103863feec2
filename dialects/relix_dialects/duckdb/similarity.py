"""String similarity in DuckDB."""

from __future__ import annotations

from typing import Any

from relix_dialects.dialect import Translations
from relix_dialects.duckdb.templates import bind, template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.sql import function, named, string
from relix_dialects.templates import fill_template

_UNLESS_NULL = "CASE WHEN $a IS NOT NULL AND $b IS NOT NULL THEN $score END"

_EDIT_SIMILARITY = "1 - f_levenshtein($a, $b) / f_greatest(f_length($a), f_length($b), 1)"

# z is the padded text.
_TRIGRAMS = """f_list_distinct(f_list_transform(
    f_range(1, CASE WHEN z = '   ' THEN 1 ELSE f_length(z) - 1 END), lambda i: f_substring(z, i, 3)))"""
# x is both texts' sets, one after the other.
_SHARED_TRIGRAMS = "CASE WHEN f_len(x) = 0 THEN 1 ELSE (f_len(x) - f_list_unique(x)) / f_list_unique(x) END"

# DuckDB's own Jaro score rounds the transpositions down. With x and y the two texts' characters, this is the position
# in y of the partner of each in x that has one.
_PARTNERS = """f_list_reduce(f_range(1, f_len(x) + 1), lambda taken, i: f_list_concat(taken, f_list_slice(f_list_filter(
        f_range(f_greatest(1, i - $reach), f_least(f_len(y), i + $reach) + 1),
        lambda j: CASE WHEN f_list_extract(y, j) = f_list_extract(x, i) THEN NOT f_list_contains(taken, j) END
    ), 1, 1)), CAST([] AS BIGINT[]))"""
_REACH = "f_greatest(0, f_greatest(f_len(x), f_len(y)) // 2 - 1)"
# z is those positions.
_JARO = """CASE WHEN f_len(z) = 0 THEN CASE WHEN f_len(x) + f_len(y) = 0 THEN 1 ELSE 0 END
    ELSE (f_len(z) / f_len(x) + f_len(z) / f_len(y) + (f_len(z) - f_len(f_list_filter(f_list_sort(z),
        lambda j, i: f_list_extract(y, j) <> f_list_extract(y, f_list_extract(z, i)))) / 2) / f_len(z)) / 3 END"""
_WINKLER = "CASE WHEN score >= 7e-1 THEN score + ($shared) * 1e-1 * (1 - score) ELSE score END"
_SAME_START = " + ".join(f"CAST(f_list_slice(x, 1, {n}) = f_list_slice(y, 1, {n}) AS INTEGER)" for n in range(1, 5))

# 0 is a vowel, which keeps equal codes apart, and 7 is H or W, which does not.
_SOUNDS = "f_translate(x, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', '01230127022455012623017202')"
_SOUNDEX = r"""CASE WHEN x = '' THEN x ELSE f_rpad(f_left(x, 1) || f_replace(f_substring(f_regexp_replace(
    f_regexp_replace($sounds, '(^7)|7', '\1', 'g'), '(1)+|(2)+|(3)+|(4)+|(5)+|(6)+', '\1\2\3\4\5\6', 'g'
    ), 2), '0', ''), 4, '0') END"""


def _trigram(node: Expr, parts: dict[str, Any]) -> Expr:
    def runs(text: Expr) -> Expr:
        return bind("z", fill_template("'  ' || $a || ' '", a=text), fill_template(_TRIGRAMS))

    a, b = parts["expressions"]
    score = bind("x", function("list_concat", runs(a), runs(b)), fill_template(_SHARED_TRIGRAMS))
    return fill_template(_UNLESS_NULL, a=a, b=b, score=score)


def _jaro_winkler(node: Expr, parts: dict[str, Any]) -> Expr:
    a, b = parts["expressions"]
    jaro = bind("z", fill_template(_PARTNERS, reach=fill_template(_REACH)), fill_template(_JARO))
    score = bind("score", jaro, fill_template(_WINKLER, shared=fill_template(_SAME_START)))
    for name, text in (("y", b), ("x", a)):
        score = bind(name, function("string_split", text, string("")), score)
    return fill_template(_UNLESS_NULL, a=a, b=b, score=score)


def _soundex(node: Expr, parts: dict[str, Any]) -> Expr:
    letters = fill_template("f_upper(f_regexp_replace($a, '[^A-Za-z]+', '', 'g'))", a=parts["expressions"][0])
    return bind("x", letters, fill_template(_SOUNDEX, sounds=fill_template(_SOUNDS)))


# The lowering binds the arguments of those that repeat them.
SIMILARITY: Translations = {
    Op.LEVENSHTEIN: named("levenshtein"),
    Op.EDIT_SIMILARITY: template(_EDIT_SIMILARITY),
    Op.JARO_WINKLER: _jaro_winkler,
    Op.TRIGRAM: _trigram,
    Op.SOUNDEX: _soundex,
}

"""String similarity in DuckDB."""

from __future__ import annotations

from typing import Any

from relix_dialects.dialect import Translations
from relix_dialects.duckdb.templates import bind, template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.sql import function, named, string
from relix_dialects.templates import fill

_UNLESS_NULL = "CASE WHEN $a IS NOT NULL AND $b IS NOT NULL THEN $score END"

_EDIT_SIMILARITY = "1 - levenshtein($a, $b) / greatest(length($a), length($b), 1)"

# z is the padded text.
_TRIGRAMS = """list_distinct(list_transform(
    range(1, CASE WHEN z = '   ' THEN 1 ELSE length(z) - 1 END), lambda i: substring(z, i, 3)))"""
# x is both texts' sets, one after the other.
_SHARED_TRIGRAMS = "CASE WHEN len(x) = 0 THEN 1 ELSE (len(x) - list_unique(x)) / list_unique(x) END"

# DuckDB's own Jaro score rounds the transpositions down. With x and y the two texts' characters, this is the position
# in y of the partner of each in x that has one.
_PARTNERS = """list_reduce(range(1, len(x) + 1), lambda taken, i: list_concat(taken, list_slice(list_filter(
        range(greatest(1, i - $reach), least(len(y), i + $reach) + 1),
        lambda j: CASE WHEN list_extract(y, j) = list_extract(x, i) THEN NOT list_contains(taken, j) END
    ), 1, 1)), CAST([] AS BIGINT[]))"""
_REACH = "greatest(0, greatest(len(x), len(y)) // 2 - 1)"
# z is those positions.
_JARO = """CASE WHEN len(z) = 0 THEN CASE WHEN len(x) + len(y) = 0 THEN 1 ELSE 0 END
    ELSE (len(z) / len(x) + len(z) / len(y) + (len(z) - len(list_filter(list_sort(z),
        lambda j, i: list_extract(y, j) <> list_extract(y, list_extract(z, i)))) / 2) / len(z)) / 3 END"""
_WINKLER = "CASE WHEN score >= 7e-1 THEN score + ($shared) * 1e-1 * (1 - score) ELSE score END"
_SAME_START = " + ".join(f"CAST(list_slice(x, 1, {n}) = list_slice(y, 1, {n}) AS INTEGER)" for n in range(1, 5))

# 0 is a vowel, which keeps equal codes apart, and 7 is H or W, which does not.
_SOUNDS = "translate(x, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', '01230127022455012623017202')"
_SOUNDEX = r"""CASE WHEN x = '' THEN x ELSE rpad(left(x, 1) || replace(substring(regexp_replace(
    regexp_replace($sounds, '(^7)|7', '\1', 'g'), '(1)+|(2)+|(3)+|(4)+|(5)+|(6)+', '\1\2\3\4\5\6', 'g'
    ), 2), '0', ''), 4, '0') END"""


def _trigram(node: Expr, parts: dict[str, Any]) -> Expr:
    def runs(text: Expr) -> Expr:
        return bind("z", fill("'  ' || $a || ' '", a=text), fill(_TRIGRAMS))

    a, b = parts["expressions"]
    score = bind("x", function("list_concat", runs(a), runs(b)), fill(_SHARED_TRIGRAMS))
    return fill(_UNLESS_NULL, a=a, b=b, score=score)


def _jaro_winkler(node: Expr, parts: dict[str, Any]) -> Expr:
    a, b = parts["expressions"]
    jaro = bind("z", fill(_PARTNERS, reach=fill(_REACH)), fill(_JARO))
    score = bind("score", jaro, fill(_WINKLER, shared=fill(_SAME_START)))
    for name, text in (("y", b), ("x", a)):
        score = bind(name, function("string_split", text, string("")), score)
    return fill(_UNLESS_NULL, a=a, b=b, score=score)


def _soundex(node: Expr, parts: dict[str, Any]) -> Expr:
    letters = fill("upper(regexp_replace($a, '[^A-Za-z]+', '', 'g'))", a=parts["expressions"][0])
    return bind("x", letters, fill(_SOUNDEX, sounds=fill(_SOUNDS)))


# The lowering binds the arguments of those that repeat them.
SIMILARITY: Translations = {
    Op.LEVENSHTEIN: named("levenshtein"),
    Op.EDIT_SIMILARITY: template(_EDIT_SIMILARITY),
    Op.JARO_WINKLER: _jaro_winkler,
    Op.TRIGRAM: _trigram,
    Op.SOUNDEX: _soundex,
}

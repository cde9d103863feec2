"""Regular expressions in DuckDB, which has RE2."""

from __future__ import annotations

from typing import Any

from relix_dialects.dialect import Translations
from relix_dialects.duckdb.templates import template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal
from relix_dialects.sql import string
from relix_dialects.templates import fill

# DuckDB compiles a constant pattern when it binds the query, even in a branch that no row takes. So one that is not
# valid becomes NULL first. `\C` is one byte, which may be part of a character. An open `\Q` is closed.
_USABLE = r"""CASE WHEN TRY(regexp_matches('', $a)) IS NOT NULL
    AND NOT contains(regexp_replace($a, '\\Q.*?(?:\\E|$)|(\\C)|\\.', '\1', 'gs'), '\C')
    THEN CASE WHEN contains($a, '\Q') AND TRY(regexp_matches('', $a || '\E')) IS NOT NULL
        THEN $a || '\E' ELSE $a END END"""

# RE2 finds `\B` between the bytes of one character too, and DuckDB does not survive replacing there.
_SPLITS_CHARACTERS = r"""CASE WHEN contains($b, '\B') AND strlen($a) <> length($a)
    THEN regexp_full_match('  ', ' (?:' || $b || ') ', 's') END"""

# RE2 has \0 for the match, and refuses a backslash before anything but a digit or another.
_REWRITE = r"""replace(replace(replace(
    regexp_replace($a, '(\\[1-9&\\])|\\(.)|(\\)$', '\1\2\3\3', 'gs'), '\\', '\_'), '\&', '\0'), '\_', '\\')"""


def _replace(node: Expr, parts: dict[str, Any]) -> Expr:
    text, pattern, replacement, _ = parts["expressions"]
    given, every = node.expressions[2:]
    if not is_literal(given) or "\\" in constant_of(given):
        # RE2 also refuses a group that the pattern lacks.
        pattern = fill("$a || $groups", a=pattern, groups=string("()" * 9))
        replacement = fill(_REWRITE, a=replacement)
    options = string("gs" if constant_of(every) else "s")
    return fill("regexp_replace($a, $b, $c, $options)", a=text, b=pattern, c=replacement, options=options)


# The lowering binds the arguments of those that repeat them.
REGEX: Translations = {
    Op.MATCHES: template("regexp_matches($a, $b, 's')"),
    Op.VALID_PATTERN: template(_USABLE),
    Op.SPLITS_CHARACTERS: template(_SPLITS_CHARACTERS),
    Op.FIRST_MATCH: template("regexp_extract($a, $b, 0, 's')"),
    Op.ALL_MATCHES: template("regexp_extract_all($a, $b, 0, 's')"),
    Op.REPLACE_MATCHES: _replace,
}

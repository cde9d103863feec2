"""Looking into JSON text in DuckDB without losing a digit.

DuckDB's JSON functions turn decimals into doubles. So every number first becomes a string that ends with a space
(`"2.50 "`), and every real string, keys too, one that starts with a space (`" tea"`). That is tagged JSON.
"""

from __future__ import annotations

from typing import Any

from relix_dialects.dialect import Translations
from relix_dialects.duckdb.templates import repeating_template
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.sql import function, string
from relix_dialects.templates import fill

_STRING_BODY = r'(?:[^"\\]|\\.)*'

# DuckDB also takes NaN, infinities and a comma before a closing bracket.
_STRICT = rf'(?:"{_STRING_BODY}"|null|,\s*[^\s\]}}"nNiI]|,\s*(?:null|"{_STRING_BODY}")|[^",nNiI])*'


def _replace_all(text: Expr, pattern: str, replacement: str) -> Expr:
    return function("regexp_replace", text, string(pattern), string(replacement), string("g"))


def tag_json(text: Expr) -> Expr:
    return _replace_all(text, rf'"({_STRING_BODY})"|((?:[-0-9@NIi]|n[aA])[^\s,\]}}"]*)', r'"\2 \1"')


def untag_json(marked: Expr) -> Expr:
    return _replace_all(marked, rf'(") ({_STRING_BODY}")|"([^" ]+) "', r"\1\2\3")


def numbers_in(marked: Expr) -> Expr:
    """The texts of the numbers at any depth, with an empty one for each string."""
    return fill("regexp_extract_all($marked, $pattern, 1)", marked=marked, pattern=rf'" {_STRING_BODY}"|"([^" ]+) "')


def _at(node: Expr, parts: dict[str, Any]) -> Expr:
    text, path = parts["expressions"]
    # DuckDB refuses an index past 64 bits, and one of ten digits is as far outside any array.
    path = _replace_all(path, rf'(?s)("{_STRING_BODY}")|(\[)0*([0-9]{{1,10}})[0-9]*', r"\1\2\3")
    marked_path = _replace_all(path, rf'(?s)\.(?:"({_STRING_BODY})"|([^.\[]+))', r'." \1\2"')
    return fill(
        """CASE WHEN json_valid($a) AND regexp_full_match($a, $strict)
            THEN CAST(json_extract($marked, $path) AS VARCHAR) END""",
        a=text,
        strict=string(_STRICT),
        marked=tag_json(text),
        path=marked_path,
    )


_SCALAR = """CASE WHEN starts_with($a, '" ') THEN substring(json_extract_string($a, '$'), 2)
    WHEN starts_with($a, '"') THEN trim($a, '" ') WHEN $a IN ('true', 'false') THEN $a END"""

JSON_TEXT: Translations = {
    Op.JSON_AT: _at,
    Op.JSON_SCALAR: repeating_template(_SCALAR),
    Op.UNTAG_JSON: lambda node, parts: untag_json(parts["expressions"][0]),
}

"""Syntax error messages: what was expected, what was found, and what was probably meant."""

from __future__ import annotations

import re

from relix.errors import ParseError, did_you_mean
from relix.syntax.lexer.keywords import (
    AGGREGATES,
    BINARY_OPERATORS,
    CANONICAL,
    LITERAL_TYPES,
    RELATION_STARTERS,
    SPELLINGS,
)
from relix.syntax.lexer.tokens import Token
from relix.syntax.parser.habits import habit_hint

_DATA_FILE = re.compile(r"(?i)\.(csv|tsv|jsonl?|ndjson|parquet|xlsx)$")
_NAMES = {"word", "delimited"}
_STATEMENTS = {"PRIVATE", "NAMESPACE", "ENV", "QUERY", "DEF", "IMPORT", "RELATE", "SOURCE", "CONNECTION"}
_COMPARISONS = {*"=≠<≤>≥"}
_VALUES = {*_NAMES, *LITERAL_TYPES, "number", "string", "parameter", "TRUE", "FALSE", "CASE", "EXISTS", *"⊥([{-¬"}

# Where the first terminal fits, one phrase stands for the whole set.
_PHRASES: list[tuple[str, str, set[str]]] = [
    ("QUERY", "a statement", {*_STATEMENTS, "word"}),
    (
        "UNIT",
        "a relation",
        {*_NAMES, "(", "OFFSET", "FETCH", *(CANONICAL.get(word, word) for word in RELATION_STARTERS)},
    ),
    ("parameter", "a value", {*_VALUES, "INTERVAL", "ROLLUP", "CUBE", "GROUPING", "ANY", "SOME", "ALL"}),
    ("ARGMAX", "an aggregate", {*AGGREGATES, "of_values", "of_truths"}),
    ("LIKE", "a comparison", {*_COMPARISONS, *"∈∉¬~", "~*", "!~", "!~*", "IS", "LIKE", "ILIKE", "BETWEEN", "MATCHES"}),
    ("%", "an operator", {*"+-*/%.[∧∨", "||", "AT"}),
    ("∧", "an operator", {*"∧∨"}),
    ("⋈", "an operator", {*BINARY_OPERATORS, "OUTER", *".⁺*"}),
    ("word", "a name", _NAMES),
]
_KINDS = {
    "number": "a number",
    "string": "a string",
    "table": "a table in '[ ]'",
    "time_unit": "a unit such as DAY",
    "end": "the end of the text",
    "τ": "SORT",
    "γ": "GROUP",
    "δ": "DISTINCT",
}
_SPECIAL_BRACKETS = {"columns": "(", "set": "{", "sub": "(", "keys": "("}

_HINTS = {
    "==": "equality is '='",
    "&&": "write ∧ or AND",
    "&": "write ∧ or AND",
    "|": "write ∨ or OR",
    "!": "write ¬ or NOT",
    "^": "use Power(x, y)",
    "#": "a comment starts with '--'",
    "//": "a comment starts with '--'",
    "$": "a parameter is $name; ${NAME} works only inside a string of a source or connection",
    "-": "difference is − (U+2212) or DIFF; the hyphen only subtracts",
    "−": "this is the difference of relations (U+2212); subtract with the hyphen",
    "×": "multiply with '*'",
    "÷": "divide with '/'",
    "Δ": "symmetric difference is ∆ (U+2206) or SYMDIFF",
    "△": "symmetric difference is ∆ (U+2206) or SYMDIFF",
    "○": "composition is ∘ (U+2218) or COMPOSE",
    "◦": "composition is ∘ (U+2218) or COMPOSE",
    "⊳": "the anti-join is ▷ (U+25B7) or ANTI",
    "⋃": "union is ∪ (U+222A) or UNION",
    "⋂": "intersection is ∩ (U+2229) or INTERSECT",
    **dict.fromkeys("–—", "subtract with the hyphen; difference is − (U+2212) or DIFF"),
    **dict.fromkeys("“”‘’", "use straight quotes"),
    "AS": "name a column with → or ->",
    "ON": "a join's test stands between the operator and its right input: A ⨝ A.k = B.k B",
    "FROM": "an operator's input comes last, in parentheses: π a, b (R)",
    "WHERE": "filter with σ: σ a > 1 (R)",
}

# These pass for names, so the error shows at the token after them.
_TAKEN_FOR_NAMES = {
    "ALL": "a union that keeps duplicates is ⊎ or UALL",
    "\u00b5": "unnest is μ (U+03BC) or UNNEST, not the micro sign",
    "Π": "projection is the small π, or PROJECT",
    "Σ": "selection is the small σ, or SELECT",
}


def unexpected_token_error(tokens: list[Token], index: int, acceptable: set[str]) -> ParseError:
    """The error for `tokens[index]`, where only the `acceptable` terminals may come."""
    token = tokens[index]
    if token.kind == "error":
        return token.error(token.value)
    phrases, rest = [], acceptable - {"call", *_SPECIAL_BRACKETS}
    for telltale, phrase, members in _PHRASES:
        if telltale in rest:
            phrases.append(phrase)
            rest -= members
    rest |= {_SPECIAL_BRACKETS[each] for each in acceptable & _SPECIAL_BRACKETS.keys()} - acceptable
    choices = sorted(_KINDS.get(each) or (each if each.isupper() else f"'{each}'") for each in rest - {"end"})
    *others, last = dict.fromkeys(choices + phrases + [_KINDS["end"]] * ("end" in rest))
    expected = f"{', '.join(others)} or {last}" if others else last
    return token.error(f"expected {expected}, but found {_describe_token(token)}", _hint(tokens, index, acceptable))


def _describe_token(token: Token) -> str:
    if token.kind in ("string", "table", "end"):
        return _KINDS[token.kind]
    return f"'{token.text}'" if token.text.isprintable() else f"the character U+{ord(token.text[0]):04X}"


def _hint(tokens: list[Token], index: int, acceptable: set[str]) -> str | None:
    token, before = tokens[index], tokens[index - 1]
    broken = next((each for each in tokens[:index] if each.kind == "string" and "\n" in each.text), None)
    if broken:
        return f"is the string that starts on line {broken.span.line} closed?"
    if hint := habit_hint(tokens, index, acceptable):
        return hint
    if hint := _statement_hint(token, before, acceptable) or _expression_hint(token, before, acceptable):
        return hint
    if token.kind == "string" and "UNIT" in acceptable and _DATA_FILE.search(token.value):
        return 'a file is declared first: source T from csv("file") { header: true }; or relix -i T=FILE'
    if token.kind == "string" and "word" in acceptable:
        return f"a name takes no quotes: write {token.value if token.value.isidentifier() else f'`{token.value}`'}"
    if token.kind in ("delimited", "string", "number", "parameter"):
        return None
    text = token.keyword or token.value
    if text in _HINTS and (text not in ("-", "ON") or "⋈" in acceptable):
        return _HINTS[text]
    if before.kind == "word" and (text := before.keyword or before.value) in _TAKEN_FOR_NAMES:
        return _TAKEN_FOR_NAMES[text]
    if ":=" in acceptable and index == 1:
        return did_you_mean(before.value, map(str.lower, sorted(_STATEMENTS)))
    if token.kind != "word":
        return None
    keywords = [word for each in sorted(acceptable) for word in SPELLINGS.get(each, (each,)) if word.isupper()]
    misspelt_operator = "⋈" in acceptable and before.kind == "word" and did_you_mean(before.value, RELATION_STARTERS)
    return (len(token.value) > 1 and did_you_mean(token.value, keywords)) or misspelt_operator or None


def _statement_hint(token: Token, before: Token, acceptable: set[str]) -> str | None:
    if token.kind == ":=" and before.keyword in _STATEMENTS:
        return f"'{before.value}' starts a statement, so it cannot name a view"
    if before.kind == ":=":
        return "a body stands in braces: V := { … };"
    if acceptable == {";"} and before.kind == "word" and token.kind not in ("word", "end"):
        return "all but a plain name stands in braces: query { … };"
    if ";" in acceptable and token.kind in ("word", "end"):
        return "every statement ends in ';'"
    return None


def _expression_hint(token: Token, before: Token, acceptable: set[str]) -> str | None:
    closes, compares = token.kind in (")", "}", "end"), token.kind in _COMPARISONS
    if before.keyword in RELATION_STARTERS and (closes or token.kind in (".", "⋈", "∪")) and "%" not in acceptable:
        return f"a relation called {before.value} needs backticks: `{before.value}`"
    if compares and "⋈" in acceptable:
        return "⋈ (U+22C8, JOIN) takes no test; the join that does is ⨝ (U+2A1D, ><)"
    if closes and "LIKE" in acceptable and "UNIT" in acceptable:
        return "this join needs a test before its right input; ⋈ (U+22C8, JOIN) joins on the common columns"
    if compares and "%" in acceptable:
        return "comparisons do not chain: join them with ∧" if "∧" in acceptable else "put a test in parentheses here"
    if token.kind == "," and {")", "LIKE"} <= acceptable:
        return "a row such as (a, b) is no value: it can only be compared with rows"
    if before.kind == "(" and acceptable == {"(", ")"}:
        return "a row is sought among rows: (a, b) IN ((1, 2), (3, 4)); in a relation, use EXISTS or ⋉"
    if token.kind == "*" and "parameter" in acceptable:
        return "'*' stands for all the columns only as an item of π"
    if closes and before.kind == ")" and "(" in acceptable:
        return "the last '(…)' was read as part of a value; an operator's input follows its whole clause and a space"
    return None

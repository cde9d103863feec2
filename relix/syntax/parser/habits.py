"""Hints for syntax errors that come from habits of SQL, pandas or Python."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from relix.syntax.foreign_names import advise_on_call, advise_on_constant, by_each_name
from relix.syntax.lexer.keywords import AGGREGATES, RELATION_STARTERS
from relix.syntax.lexer.tokens import Token

_NAMES = ("word", "delimited")
_CHOOSE_COLUMNS = "SELECT (σ) filters rows; columns are chosen with PROJECT (π): PROJECT a, b (R)"
_ALIAS = "to give a relation another name, write RENAME r (R)"

_SQL_STATEMENTS = by_each_name(
    {
        "INSERT UPDATE DELETE MERGE": "a query only reads; write rows with write_table(…) in Python, or relix --into",
        "CREATE": "a view is declared as V := { … }; and a table is made by write_table(…), or relix --into",
        "DROP ALTER": "a query only reads; to replace a view or a source, declare it again",
        "SHOW": "relix.relations lists the declared relations, and the shell's :tables each connection's too",
        "DESCRIBE DESC": "relix.columns lists the columns, as does schema() in Python and :schema in the shell",
        "EXPLAIN": "for a plan, use explain() in Python, relix explain, or :explain in the shell",
    }
)
# These also pass for a relation's name, and then the error shows at the token after them.
_FILTERS = by_each_name(
    {
        "WHERE FILTER": "filter with σ: σ a > 1 (R), which is also written SELECT a > 1 (R)",
        "HAVING": "filter above the GROUP: SELECT total > 1 (GROUP k, SUM(a) -> total (R))",
        "QUALIFY": "filter above the WINDOW; or for each group's first rows, write TOP 1 a DESC PER k (R)",
    }
)
_AFTER_A_RELATION = by_each_name(
    {
        "LEFT": "a left join is R LJOIN R.k = S.k S, or R LJOIN USING (k) S",
        "RIGHT": "a right join is R RJOIN R.k = S.k S, or R RJOIN USING (k) S",
        "FULL": "a full join is R FJOIN R.k = S.k S, or R FJOIN USING (k) S",
        "INNER": "an inner join is R >< R.k = S.k S, or R JOIN USING (k) S",
        "NATURAL": "JOIN alone joins on the shared names: R JOIN S",
        "GROUP": "an operator comes before its input: GROUP k, SUM(a) (R)",
        "ORDER SORT": "an operator comes before its input: SORT a DESC (R)",
        "LIMIT OFFSET FETCH": "an operator comes before its input: LIMIT 5 (R)",
        "AS": _ALIAS,
        "[": "rows are filtered with SELECT a > 1 (R), and columns chosen with PROJECT a, b (R)",
        "|": "operators nest, with the input last: LIMIT 5 (SELECT a > 1 (R))",
    }
)


def habit_hint(tokens: list[Token], index: int, acceptable: set[str]) -> str | None:
    """The Relix way, if the unexpected `tokens[index]` is part of another language's."""
    if _is_in_sql_query(tokens, index):
        return "this looks like SQL: run it with from_sql(…) in Python, or with relix --sql"
    token, before = tokens[index], tokens[max(index - 1, 0)]
    if index == 1 and (hint := _opening_hint(before, token, acceptable)):
        return hint
    if token.kind == "." and before.kind == ")" and any(each.kind == "(" for each in tokens[index + 2 : index + 3]):
        methods = (name.value for dot, name in pairwise(tokens[: index + 2]) if dot.kind == ".")
        return "; ".join(["Relix text has no methods", *filter(None, map(advise_on_call, methods))][:2])
    if tokens[0].keyword == "IMPORT" and (token.keyword, index) == ("AS", 2):
        return "this is Relix text, not Python"
    if "⋈" in acceptable:
        return _relation_hint(tokens, index, acceptable)
    return _value_hint(tokens, index, acceptable)


def _word(token: Token) -> str:
    return token.keyword or token.kind


def _at_one_depth(tokens: list[Token], opening: str, closing: str) -> Iterator[int]:
    """The indexes of the tokens outside brackets, up to the bracket that encloses them."""
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token.kind == opening) - (token.kind == closing)
        if depth < 0:
            return
        if not depth:
            yield index


def _is_in_sql_query(tokens: list[Token], index: int) -> bool:
    words = [*map(_word, tokens), "end", "end"]
    if index == 1 and tokens[1].kind in _NAMES and words[0] in ("FROM", "WITH"):
        return True
    start = next((at for at in range(index, -1, -1) if words[at] == "SELECT"), None)
    if start is None:
        return False
    return any(
        words[at] == "FROM"
        and words[at - 1] != "DISTINCT"
        and (tokens[at + 1].kind in (*_NAMES, "string", "error") or words[at + 1 : at + 3] == ["(", "SELECT"])
        for at in (start + each for each in _at_one_depth(tokens[start:], "(", ")"))
    )


def _opening_hint(first: Token, token: Token, acceptable: set[str]) -> str | None:
    if first.keyword in _SQL_STATEMENTS and token.kind in _NAMES:
        return _SQL_STATEMENTS[first.keyword]
    if ":=" in acceptable:
        return f"a view is declared with :=, as in {first.value} := {{ … }};" if token.kind == "=" else None
    is_clause = first.keyword in ("WHERE", "HAVING", "ON") or token.keyword == "BY"
    if is_clause and "⋈" not in acceptable and "UNIT" not in acceptable:
        return f"leave out {first.value}{' ' + token.value if token.keyword == 'BY' else ''}"
    return None


def _relation_hint(tokens: list[Token], index: int, acceptable: set[str]) -> str | None:
    token, before = tokens[index], tokens[index - 1]
    if hint := _FILTERS.get(token.keyword) or _FILTERS.get(before.keyword) or _AFTER_A_RELATION.get(_word(token)):
        return hint
    if index > 1 and before.keyword == "JOIN":
        return f"leave out JOIN: R {tokens[index - 2].text} …"
    if token.kind == "," and ")" not in acceptable:
        return "every pair of rows is R CROSS S"
    is_short_alias = token.kind == "word" and before.kind == "word" and len(token.value) == 1
    return _ALIAS if is_short_alias and before.value.lower().startswith(token.value.lower()) else None


def _operator_of(tokens: list[Token], index: int) -> str:
    """The keyword of the operator in whose clause a token stands, outside any bracket."""
    earlier = tokens[:index][::-1]
    words = (
        {"σ": "SELECT", "π": "PROJECT"}.get(earlier[at].kind, earlier[at].keyword)
        for at in _at_one_depth(earlier, ")", "(")
    )
    return next((word for word in words if word in RELATION_STARTERS - {"DISTINCT"}), "")


def _value_hint(tokens: list[Token], index: int, acceptable: set[str]) -> str | None:
    token, word, operator = tokens[index], _word(tokens[index]), _operator_of(tokens, index)
    before, earlier = (_word(tokens[index - back]) if index >= back else "" for back in (1, 2))
    after = tokens[min(index + 1, len(tokens) - 1)]
    if before == "DISTINCT" and earlier in ("SELECT", "σ", "PROJECT", "π"):
        return "DISTINCT is an operator of its own: DISTINCT (PROJECT a, b (R))"
    if operator == "SELECT" and (word in (",", "AS", "→") or (word == "*" and before in ("SELECT", "σ"))):
        return _CHOOSE_COLUMNS
    if word == "*" and before == "(" and earlier in AGGREGATES:
        return f"an aggregate stands in a GROUP: GROUP {earlier}(*) (R)"
    if word == "=" and operator == "PROJECT" and earlier in ("PROJECT", "π", ","):
        return "a new column's name comes last: PROJECT a + 1 -> b (R); a test goes in parentheses"
    if token.kind == "word" and "⊥" in acceptable and (hint := advise_on_constant(token.value)):
        return hint
    if word in ("HAVING", "QUALIFY"):
        return _FILTERS[word]
    if word == "OVER" and before == ")":
        return (
            "a window is an operator: WINDOW RANK() SORT a PER k AS place (R), "
            "or ROLLING SUM(a) OVER PARTITION PER k AS total (R); "
            'in Python, a running total is window("SUM(a)", order="day", name="total")'
        )
    if word == "IF" and "%" in acceptable:
        return "write CASE WHEN a > 1 THEN x ELSE y END"
    if word == before == "*":
        return "use Power(x, y)"
    if word == after.kind == ":":
        return "write CAST(x AS NUMBER)"
    if word == "~" and "¬" in acceptable and "%" not in acceptable:
        return "write ¬ or NOT"
    if word in ("@", ":", "?") and "parameter" in acceptable:
        return "a parameter is $name"
    if word == "//" and "%" in acceptable and after.kind == "number":
        return "to divide and round down, write Int(x / y); a comment starts with '--'"
    if word in set("=≠<≤>≥") and "∧" in acceptable and any(each.kind == "||" for each in tokens[:index][-4:]):
        return "|| joins text; write ∨ or OR"
    return None

"""SQLite's stored types. A declared type binds nothing there, so a value is checked before it is computed with.

Columns pass through subqueries bare, which keeps their indexes in use, and the connector checks what arrives.
"""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from relix_dialects.portable import Expr, MetaKey, stored_column, type_of
from relix_dialects.sql import function, infix, number, string
from relix_dialects.stored import CLAIMED_EXACT, NOT_UTF8, StoredColumn
from relix_dialects.translations.failures import concat_texts, tag_message
from relix_dialects.types import INT64, Converted, Plain, ValueType, is_number, kind_of

# As a column's native type: it can hold nothing else, being an INTEGER PRIMARY KEY or in a STRICT table.
ENFORCED = "enforced"
# As a column's collation.
MAYBE_COLLATED = "unknown"

_CONNECTIVES = (exp.And, exp.Or, exp.Paren)

# The first word that the declared type contains decides. They start with SQLite's own rules of affinity, in its order.
_TYPES: dict[str, ValueType] = {
    "INTERVAL": Plain.DURATION,
    "POINT": Plain.ANY,
    "INT": INT64,
    **dict.fromkeys(("CHAR", "CLOB", "TEXT"), Plain.STRING),
    "BLOB": Plain.BINARY,
    **dict.fromkeys(("REAL", "FLOA", "DOUB"), Plain.FLOAT),
    **dict.fromkeys(("DEC", "NUM", "MONEY"), Plain.NUMBER),
    "BOOL": Plain.BOOLEAN,
    **dict.fromkeys(("DATETIME", "TIMESTAMP"), Plain.TIMESTAMP),
    "DATE": Plain.DATE,
    "TIME": Plain.TIME,
}

# What a column of each type should hold, and the storage classes that are not that.
_INVALID: dict[ValueType, tuple[str, tuple[str, ...]]] = {
    INT64: ("an integer", ("real", "text", "blob")),
    **dict.fromkeys((Plain.FLOAT, Plain.NUMBER), ("a number", ("text", "blob"))),
    Plain.BINARY: ("a blob", ("integer", "real", "text")),
}

_AS_FILTER = MetaKey[Expr]("as_filter")


def value_type(declared: str) -> ValueType:
    return next((type_ for word, type_ in _TYPES.items() if word in declared.upper()), Plain.ANY)


def reads_as(column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
    """SQLite has numbers, which serve as booleans too, text and bytes. Any other type is text, and is read here."""
    wanted = declared or column.type
    if wanted is Plain.ANY and (column.type in (Plain.ANY, Plain.STRING, Plain.BINARY) or is_number(column.type)):
        return Plain.ANY
    if wanted is Plain.BINARY and column.type is not Plain.STRING:
        return wanted
    if wanted is Plain.ANY:
        wanted = column.type
    is_text = column.type is Plain.STRING and column.collation != NOT_UTF8
    if (is_text or is_number(column.type) or column.type is Plain.BOOLEAN) and kind_of(wanted) == kind_of(column.type):
        return column.type
    return Converted(Plain.ANY if kind_of(wanted) in ("array", "struct") else Plain.STRING, wanted, label)


def translate_column(node: Expr, parts: dict[str, Any]) -> Expr:
    column, stored, type_ = exp.Column(**parts), stored_column(node), type_of(node)
    if stored is None:
        return column
    if type_ is Plain.STRING and stored.collation != CLAIMED_EXACT and (stored.collation or stored.native is None):
        return infix(exp.Collate, column, exp.Var(this="BINARY"))
    if stored.type is Plain.BINARY and kind_of(type_) == "string":
        text = exp.If(this=string("blob"), true=_to_hex("\\x", column))
        return exp.Case(this=function("TYPEOF", column), ifs=[text], default=column)
    if type_ is Plain.BOOLEAN:
        return _as_boolean(column, stored.name)
    if type_ is Plain.ANY and stored.native is not None and "JSON" not in stored.native:
        return _as_json(column)
    return column


def _as_boolean(column: Expr, name: str) -> Expr:
    spellings = {"1": 1, "0": 0, "true": 1, "false": 0}
    known = [exp.If(this=string(text), true=number(value)) for text, value in spellings.items()]
    refusal = failure(
        [string(f"column '{name}' holds "), function("QUOTE", column), string(", which is not a BOOLEAN")]
    )
    other = exp.Case(ifs=[exp.If(this=exp.Not(this=infix(exp.Is, column, exp.Null())), true=refusal)])
    return exp.Case(this=function("LOWER", function("TRIM", column)), ifs=known, default=other)


def _to_hex(prefix: str, blob: Expr) -> Expr:
    return infix(exp.DPipe, string(prefix), function("LOWER", function("HEX", blob)))


def _as_json(column: Expr) -> Expr:
    """Numbers are left for the connector to write, as SQLite would keep only 15 digits."""
    kinds = [
        exp.If(this=string("text"), true=function("JSON_QUOTE", column)),
        exp.If(this=string("blob"), true=_to_hex("@binary:", column)),
    ]
    return exp.Case(this=function("TYPEOF", column), ifs=kinds, default=column)


def may_be_invalid(node: Expr) -> bool:
    """Whether this is a column of numbers or bytes that could hold something else."""
    if type(node) is not exp.Column or type_of(node) not in _INVALID:
        return False
    stored = stored_column(node)
    return stored is None or stored.native not in (None, ENFORCED)


def check_operand(node: Expr, translated: Expr) -> Expr:
    """An operand that fails on a value that its column's type cannot hold."""
    if not may_be_invalid(node):
        return translated
    wanted, invalid = _INVALID[type_of(node)]
    is_invalid = exp.In(this=function("TYPEOF", translated), expressions=list(map(string, invalid)))
    message = [
        string(f"column '{node.name}' holds "),
        function("QUOTE", translated),
        string(f", which is not {wanted}"),
    ]
    return exp.Case(ifs=[exp.If(this=is_invalid, true=failure(message))], default=translated)


def check_comparand(node: Expr, translated: Expr) -> Expr:
    """`check_operand`, and a stored text fails on a blob, which SQLite would put above every text."""
    stored = stored_column(node) if type_of(node) is Plain.STRING else None
    if stored is None or stored.native in (None, ENFORCED):
        return check_operand(node, translated)
    is_blob = infix(exp.EQ, function("TYPEOF", translated), string("blob"))
    refusal = failure([string(f"column '{node.name}' holds a blob, which is not text")])
    return exp.Case(ifs=[exp.If(this=is_blob, true=refusal)], default=translated)


def attach_index_predicate(predicate: Expr, filtering: Expr) -> Expr:
    """Attaches to a predicate an equivalent that keeps the same rows, or fails, and that an index can serve."""
    _AS_FILTER.set(predicate, filtering)
    return predicate


def as_filter(predicate: Expr) -> Expr:
    """A translated WHERE or ON, with the index predicates wherever only TRUE matters."""
    forms: dict[int, Any] = {}
    for node in reversed(list(predicate.walk(prune=lambda node: type(node) not in _CONNECTIVES))):
        if type(node) in _CONNECTIVES:
            forms[id(node)] = type(node)(**{key: forms[id(part)] for key, part in node.args.items() if part})
        else:
            forms[id(node)] = _AS_FILTER.get(node) or node
    result: Expr = forms[id(predicate)]
    return result


def check_arguments(node: Expr, parts: dict[str, Any]) -> list[Expr]:
    return list(map(check_operand, node.expressions, parts["expressions"]))


def failure(message: list[Expr]) -> Expr:
    """SQLite refuses a JSON path that does not start with $, and quotes it."""
    return function("JSON_EXTRACT", number(0), concat_texts(tag_message(message)))

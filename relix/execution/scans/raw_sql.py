"""Parameters of raw SQL. Each becomes a constant, translated by the dialect like any other that we send."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import timedelta

from sqlglot import exp

from relix.algebra.scalars import Literal, constant, number_of
from relix.errors import did_you_mean
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined, Dialect
from relix_dialects.portable import Expr
from relix_dialects.sql import SqlDialect
from relix_dialects.types import Plain
from relix_federation.core.errors import SourceError
from relix_federation.core.raw_sql import prepare_query
from relix_federation.python.python_values import to_python_value


def bind_parameters(text: str, values: Mapping[str, object], dialect: Dialect | None) -> str:
    """A list stands for its members, as in `IN ($ids)`."""
    if not isinstance(text, str):
        raise SourceError(f"sql takes the query as text, not {type(text).__name__}")
    unused = dict(values)

    def literal(name: str) -> str:
        if name not in values:
            hint = did_you_mean(name, values)
            raise SourceError(f"the parameter {name} has no value" + (f"; {hint}" if hint else ""))
        unused.pop(name, None)
        assert isinstance(dialect, SqlDialect)
        given = values[name]
        members = given if isinstance(given, list | tuple | set | frozenset) else [given]
        if not members:
            raise SourceError(f"the parameter {name} is an empty list, which SQL cannot write")
        try:
            return ", ".join(_translate_value(each, dialect) for each in members)
        except Declined as reason:
            raise SourceError(f"the parameter {name} cannot be sent: {reason}") from None

    query = prepare_query(text, dialect, literal)
    if unused:
        name = next(iter(unused))
        raise SourceError(f"the SQL has no parameter ${name} or :{name}")
    return query


def _translate_value(value: object, dialect: SqlDialect) -> str:
    if value is None:
        return "NULL"
    node = constant(to_python_value(value))
    if (number := number_of(node)) is not None:
        return format(number, "f") if number >= 0 else f"({number:f})"
    if not isinstance(node, Literal):
        raise Declined("it is nested")
    held = node.value
    if dialect.sqlglot_name == "sqlite" and hasattr(held, "isoformat") and not isinstance(held, timedelta):
        held = str(held).removesuffix("+00:00")  # SQLite's times are text
    if isinstance(held, str) and "${" in held:
        # Cut between the two, so that it is never taken for a placeholder.
        first, *rest = map(sql.literal, re.split(r"(?<=\$)(?=\{)", held))
        joined: Expr = first
        for part in rest:
            joined = sql.binary(exp.DPipe, Plain.STRING, joined, part)
        return f"({_text(joined, dialect)})"
    return _text(sql.literal(held), dialect)


def _text(value: Expr, dialect: SqlDialect) -> str:
    """In the user's SQL, text compares as the database has it."""
    translated = dialect.translate(value, {})
    return dialect.print(translated.transform(lambda node: node.this if isinstance(node, exp.Collate) else node))

"""Collation keys: texts that compare by code point as their originals do under a collation."""

from __future__ import annotations

from functools import cache

from relix.algebra.types import STRING
from relix.lowering.functions.family import Family
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars.display import quote_value
from relix.lowering.scalars.guards import fail_unless_null
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, is_literal
from relix_dialects.types import Plain

FAMILY = Family("string")


@cache
def _locales() -> frozenset[str]:
    """The locales that the local engine has an order for, such as `de` and `de_at`. It ignores any other."""
    import duckdb

    with duckdb.connect() as connection:
        return frozenset(name for (name,) in connection.execute("PRAGMA collations").fetchall()) - {"nfc"}


@FAMILY.define("COLLATION_KEY", [STRING, STRING], returns=STRING, safe_by_constants=True)
def _collation_key(context: ScalarContext, text: Expr, collation: Expr) -> Expr:
    name = constant_of(collation).lower().replace("-", "_") if is_literal(collation) else ""
    if name in ("binary", "nocase"):
        return text if name == "binary" else sql.call(Op.LOWER, Plain.STRING, text)
    # A region without an order of its own has its language's.
    locale = next((each for each in (name, name.partition("_")[0]) if len(each) <= 7 and each in _locales()), None)
    if locale is None:
        return fail_unless_null([text], "there is no constant collation ", quote_value(collation))
    return sql.call(Op.COLLATION_KEY, Plain.STRING, text, sql.literal(locale))

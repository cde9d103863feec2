"""Spark's table of spellings."""

from __future__ import annotations

from typing import ClassVar

from sqlglot import exp

from relix_dialects.dialect import Spellings
from relix_dialects.sql import STANDARD, SqlDialect, same

# What the spellings assume of the session that runs them.
SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
}


class Spark(SqlDialect):
    name = "Spark"
    sqlglot_name = "spark"
    spellings: ClassVar[Spellings] = {**STANDARD, exp.Column: same}


SPARK = Spark()

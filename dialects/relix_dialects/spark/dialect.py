"""Spark's table of translations."""

from __future__ import annotations

from typing import Any, ClassVar

from sqlglot import exp

from relix_dialects.dialect import Declined, Dialect, Memo, Translations
from relix_dialects.limits import Limits, Measure
from relix_dialects.portable import Expr, is_typed, type_of
from relix_dialects.spark.aggregates import AGGREGATES, wide_sum
from relix_dialects.spark.casts_and_constants import CASTS_AND_CONSTANTS
from relix_dialects.spark.checksums import CHECKSUMS
from relix_dialects.spark.clauses import CLAUSES
from relix_dialects.spark.columns import BINARY, translate_column
from relix_dialects.spark.comparisons import COMPARISONS, OPERATORS
from relix_dialects.spark.division import DIVISION, may_overflow
from relix_dialects.spark.guards import pin_results
from relix_dialects.spark.nested import NESTED
from relix_dialects.spark.numbers import NUMBERS, common_type
from relix_dialects.spark.temporal import TEMPORAL
from relix_dialects.spark.text import TEXT
from relix_dialects.sql import STANDARD, SqlDialect, renumber_tables
from relix_dialects.stored import StoredColumn, read_as_stored
from relix_dialects.translations.inlining import INLINING
from relix_dialects.types import MAX_DIGITS, Exact, Plain, ValueType

# What the translations assume of the session that runs them.
SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.timeType.enabled": "true",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.icu.caseMappings.enabled": "true",
    "spark.sql.analyzer.maxIterations": "10000",
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parser.quotedRegexColumnNames": "false",
}

# What a bare DECIMAL is there.
_NATURAL_NUMBER = Exact(10)
# A bound past 38 digits seldom means that a value passes them, unless decimal places leave less room than this.
_FEWEST_WHOLE_DIGITS = 8


class Spark(SqlDialect):
    name = "Spark"
    sqlglot_name = "spark"
    translations: ClassVar[Translations] = {
        **STANDARD,
        **INLINING,
        **CASTS_AND_CONSTANTS,
        **NUMBERS,
        **DIVISION,
        **COMPARISONS,
        **TEXT,
        **CHECKSUMS,
        **TEMPORAL,
        **NESTED,
        **AGGREGATES,
        **CLAUSES,
        exp.Column: translate_column,
    }
    limits: ClassVar[Limits] = {
        Measure.COPIES: 64,
        Measure.DEPTH: 200,  # within a JVM's default stack
        Measure.BYTES: 100_000_000,  # within Spark Connect's default of 128 MB for a message
    }

    def fence(self, select: exp.Select) -> None:
        pin_results(select)

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        if column.native is None and column.type is Plain.NUMBER:
            return _NATURAL_NUMBER
        if column.native == BINARY and declared is Plain.STRING:
            return declared
        return read_as_stored(column, declared, label)

    def measured(self) -> Dialect:
        return _WithoutOverflow()

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        widest = _widest_type(node)
        if widest and widest.precision > MAX_DIGITS and not self._may_narrow(widest):
            raise Declined(f"a number may need more than Spark's {MAX_DIGITS} digits")
        return super().translate_node(node, parts)

    def _may_narrow(self, too_wide: Exact) -> bool:
        """Whether to cut a type to 38 digits, and have Spark check each value."""
        return MAX_DIGITS - too_wide.scale >= _FEWEST_WHOLE_DIGITS

    def text(self, query: Expr, memo: Memo) -> str:
        translated = self.translate(query, memo)
        if not translated.find(exp.Lambda):
            return super().text(query, memo)
        # Columns keep their tables' names, or a lambda's argument could hide one.
        statement = self.statement(query, memo)
        renumber_tables(statement)
        return self.print(statement)


class _WithoutOverflow(Spark):
    translations: ClassVar[Translations] = {**Spark.translations, exp.Sum: wide_sum}

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        if may_overflow(node):
            raise Declined(f"the division may need more than Spark's {MAX_DIGITS} digits")
        return super().translate_node(node, parts)

    def _may_narrow(self, too_wide: Exact) -> bool:
        return False


def _widest_type(node: Expr) -> Exact | None:
    """The type of the number that a node makes, or in which it compares numbers."""
    if type(node) in OPERATORS or type(node) is exp.In:
        return common_type(list(node.iter_expressions()))
    type_ = type_of(node) if is_typed(node) else None
    return type_ if isinstance(type_, Exact) else None


SPARK = Spark()

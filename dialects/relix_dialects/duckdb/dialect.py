"""DuckDB's table of translations."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, ClassVar

from sqlglot import exp

from relix_dialects.dialect import Dialect, Translation, Translations
from relix_dialects.duckdb.checksums import CHECKSUMS
from relix_dialects.duckdb.connectives import CONNECTIVES
from relix_dialects.duckdb.json_text import JSON_TEXT
from relix_dialects.duckdb.lambdas import limit_lambda_depth
from relix_dialects.duckdb.nanoseconds import NANOSECONDS, add_nanoseconds
from relix_dialects.duckdb.nested import NESTED
from relix_dialects.duckdb.number_formats import NUMBER_FORMATS
from relix_dialects.duckdb.numbers import NUMBERS, align_scales, constant, convert_number
from relix_dialects.duckdb.regex import REGEX
from relix_dialects.duckdb.similarity import SIMILARITY
from relix_dialects.duckdb.templates import bind, cast_to, fail, template
from relix_dialects.duckdb.temporal import TEMPORAL
from relix_dialects.duckdb.text import TEXT, text_constant
from relix_dialects.operations import Op
from relix_dialects.portable import DECODER, NATIVE_QUERY, VARIABLE_NAME, Expr, constant_of, facts, type_of
from relix_dialects.sql import (
    STANDARD,
    SqlDialect,
    copy_node,
    function,
    infix,
    named,
    number,
    operand,
    string,
    string_agg,
)
from relix_dialects.templates import fill
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import Plain, ValueType, is_number


def _literal(node: Expr, parts: dict[str, Any]) -> Expr:
    value = constant_of(node)
    match value:
        case None:
            return cast_to(exp.Null(), Plain.NULL)
        case bool():
            return exp.Boolean(this=value)
        case Decimal():
            return constant(value, type_of(node))
        case str():
            return text_constant(value)
        case bytes():
            return function("unhex", string(value.hex()))
        case timedelta():
            return function("to_microseconds", number(value // timedelta(microseconds=1)))
        case datetime():
            value = value.replace(tzinfo=None)
    if isinstance(value, date | time):
        return cast_to(string(value.isoformat()), type_of(node))
    form = TEXT_FORMS[type_of(node)]
    return fill(form.read_sql, a=form.show(value))


def _convert(node: Expr, parts: dict[str, Any]) -> Expr:
    source, value, target = node.expressions[0], parts["expressions"][0], type_of(node)
    if type_of(source) is Plain.NULL:
        nothing = cast_to(exp.Null(), target)
        return fill("CASE WHEN $a THEN $null END", a=value, null=nothing) if facts(source).can_fail else nothing
    if (type_of(source), target) == (Plain.TIMESTAMP, Plain.TIMESTAMP_NS):
        return add_nanoseconds(value, 0, target)
    return convert_number(source, value, target) if is_number(target) else cast_to(value, target)


def _compare(node: Expr, parts: dict[str, Any]) -> Expr:
    return infix(type(node), *align_scales([node.this, node.expression], [parts["this"], parts["expression"]]))


def _in(node: Expr, parts: dict[str, Any]) -> Expr:
    subject, *members = align_scales([node.this, *node.expressions], [parts["this"], *parts["expressions"]])
    return exp.In(this=operand(subject, exp.In), expressions=members)


def _fail(node: Expr, parts: dict[str, Any]) -> Expr:
    # error() is volatile, so DuckDB moves no predicate that holds it into a subquery: every subquery is a fence to it.
    return cast_to(fail(*parts["expressions"]), type_of(node))


def _attempt(node: Expr, parts: dict[str, Any]) -> Expr:
    attempt = exp.Try(this=parts["expressions"][0].copy())
    # TRY takes nothing volatile, and error() is.
    for call in list(attempt.find_all(exp.Anonymous)):
        if call.name == "error":
            call.replace(exp.Null())
    return attempt


def _aggregate(name: str) -> Translation:
    return lambda node, parts: function(name, parts["this"])


def _max(node: Expr, parts: dict[str, Any]) -> Expr:
    """DuckDB takes a bare column's maximum from Parquet's statistics, and that is NaN where a file may hold one."""
    value = parts["this"]
    return function("max", fill("$a * 1", a=value) if type_of(node) is Plain.FLOAT else value)


def _without_volatile_errors(key: Expr) -> Expr:
    """A window takes no volatile key, and error() is. A cast of its message fails as well."""

    def failing(part: Expr) -> Expr:
        if type(part) is not exp.Anonymous or part.name != "error":
            return part
        return fill("CASE WHEN CAST($a AS BOOLEAN) THEN NULL END", a=part.expressions[0])

    has_error = any(each.name == "error" for each in key.find_all(exp.Anonymous))
    return key.transform(failing) if has_error else key


def _window(node: Expr, parts: dict[str, Any]) -> Expr:
    inner, order = parts["this"], parts.get("order")
    keys = [_without_volatile_errors(each) for each in parts.get("partition_by") or ()]
    parts = {**parts, "partition_by": keys, "order": order and _without_volatile_errors(order)}
    if type(inner) is not exp.Cast:
        return copy_node(node, parts)
    return cast_to(copy_node(node, {**parts, "this": inner.this}), type_of(node))


def _collect(node: Expr, parts: dict[str, Any]) -> Expr:
    value, *position = parts["expressions"]
    return fill("list($a ORDER BY $b)", a=value, b=position[0]) if position else function("list", value)


class DuckDB(SqlDialect):
    name = "DuckDB"
    sqlglot_name = "duckdb"
    tidy = False
    most_inlined = 3000  # it writes out only filters, and a fence costs it threads
    lacks: ClassVar[Mapping[ValueType, str]] = {}
    translations: ClassVar[Translations] = {
        **STANDARD,
        **{op: template(op.in_duckdb) for op in Op if op.in_duckdb},
        **CONNECTIVES,
        **NUMBERS,
        **TEXT,
        **CHECKSUMS,
        **REGEX,
        **SIMILARITY,
        **JSON_TEXT,
        **TEMPORAL,
        **NANOSECONDS,
        **NUMBER_FORMATS,
        **NESTED,
        **dict.fromkeys((exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ), _compare),
        **dict.fromkeys((exp.Column, exp.WindowSpec, exp.Ordered, exp.Lateral, exp.Filter, exp.Join), copy_node),
        exp.Literal: _literal,
        exp.In: _in,
        exp.Window: _window,
        Op.FIRST_KNOWN: lambda node, parts: exp.IgnoreNulls(this=exp.FirstValue(this=parts["expressions"][0])),
        Op.LAST_KNOWN: lambda node, parts: exp.IgnoreNulls(this=exp.LastValue(this=parts["expressions"][0])),
        exp.Min: _aggregate("min"),
        exp.Max: _max,
        Op.CONVERT: _convert,
        Op.FAIL: _fail,
        Op.LET: lambda node, parts: bind(VARIABLE_NAME.of(node), *parts["expressions"]),
        Op.VARIABLE: lambda node, parts: exp.Var(this=VARIABLE_NAME.of(node)),
        Op.NATIVE: lambda node, parts: NATIVE_QUERY.of(node).copy(),
        Op.PYTHON: lambda node, parts: function(node.expressions[0].name, *parts["expressions"][1:]),
        Op.DECODE: lambda node, parts: DECODER.of(node)(*parts["expressions"]),
        Op.PHYSICAL_CAST: lambda node, parts: cast_to(parts["expressions"][0], type_of(node)),
        Op.TRY: _attempt,
        **{name: named(name) for name in (Op.ROW_NUMBER, Op.RANK, Op.DENSE_RANK, Op.NTILE, Op.LAG, Op.LEAD)},
        **{name: named(name) for name in (Op.FIRST_VALUE, Op.LAST_VALUE, Op.NTH_VALUE)},
        Op.RANGE_OFFSET: lambda node, parts: parts["expressions"][0],
        exp.GroupConcat: string_agg,
        **{name: named(name) for name in (Op.VAR_SAMP, Op.VAR_POP, Op.STDDEV_SAMP, Op.STDDEV_POP)},
        Op.COLLECT: _collect,
        Op.ANY_VALUE: named("first"),
        Op.ARG_MAX: named("arg_max_null"),
        Op.ARG_MIN: named("arg_min_null"),
        Op.APPROX_COUNT_DISTINCT: lambda node, parts: function("approx_count_distinct", named("hash")(node, parts)),
    }

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        """Nothing is declined for its size, as a large operand is bound to a name."""
        return Dialect.translate_node(self, node, parts)

    def print(self, native: Expr) -> str:
        return super().print(limit_lambda_depth(native))


DUCKDB = DuckDB()

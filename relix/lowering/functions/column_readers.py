"""Column readers: the functions that give a scanned column its declared size, or parse one that is read as text."""

from __future__ import annotations

from sqlglot import exp

from relix.algebra.symbols import Function
from relix.algebra.types import ANY, DURATION, TIMESTAMPTZ, ArrayType, SizedNumber, StructType, Type, without_sizes
from relix.lowering.functions.family import Family
from relix.lowering.functions.sized_numbers import read_sized
from relix.lowering.functions.temporal.months import try_duration
from relix.lowering.representation import require_computable
from relix.lowering.scalar_context import ScalarContext
from relix.lowering.scalars import nested
from relix.lowering.scalars.times import temporal
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import Plain


def column_reader(declared: Type, label: str) -> Function:
    """The function that makes a column's values those of its declared type. `label` names the column in an error."""

    def read(context: ScalarContext, value: Expr) -> Expr:
        return read_column(context, value, declared, label)

    family = Family("conversion")
    family.define("read_as", [ANY], returns=without_sizes(declared), takes_null=True, can_fail=True)(read)
    return family.functions[0]


def read_column(context: ScalarContext, value: Expr, type_: Type, label: str) -> Expr:
    require_computable(type_of(value))
    if isinstance(type_, SizedNumber):
        return sql.let(value, lambda number: read_sized(context, number, type_, label))
    if type_ in (TIMESTAMPTZ, DURATION) and type_of(value) is Plain.STRING:
        return sql.let(value, lambda text: _parse(text, type_, label))
    if not isinstance(type_, ArrayType | StructType) or type_of(value) is Plain.NULL:
        return value
    if isinstance(type_, ArrayType):
        return nested.map_elements(value, lambda element: read_column(context, element, type_.element, label))

    def read_fields(bound: Expr) -> Expr:
        pairs = zip(nested.fields_of(bound), type_.fields, strict=True)
        return nested.struct(
            [(name, read_column(context, field, wanted, label)) for (name, field), (_, wanted) in pairs]
        )

    return nested.unless_null(value, read_fields)


def _parse(text: Expr, type_: Type, label: str) -> Expr:
    trimmed = sql.call(Op.TRIM, Plain.STRING, text)
    value = try_duration(trimmed) if type_ is DURATION else temporal.try_parse(trimmed, TIMESTAMPTZ)
    present = sql.case(Plain.STRING, [(sql.binary_predicate(exp.NEQ, trimmed, sql.literal("")), text)])
    return temporal.require_parsed(value, present, f"{label} holds what is not a {str(type_).upper()}")

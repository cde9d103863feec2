"""Conversions of a result's values for a file of text, or for a table's column."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from relix.execution.output import mixed_to_json
from relix.lowering.scalars.display import as_text, concat, display, json_text
from relix.lowering.scalars.times.intervals import has_months, has_offset, has_several_forms, months_of
from relix.lowering.scalars.times.temporal import as_instant, exact_part
from relix_dialects.portable import Expr, let, type_of
from relix_dialects.stored import SOURCE_TEXT
from relix_dialects.types import Plain, ValueType, kind_of
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.target_columns import NESTED, TargetColumn
from relix_federation.core.writing.writer import TakesSourceText, Writer

_TEXT_KINDS = ("string", "json")


def as_json(value: Expr) -> Expr:
    return value if type_of(value) is Plain.NULL else json_text(value)


def convert_column(
    value: Expr, target_for: Callable[[ValueType], TargetColumn], writer: Writer, is_new: bool
) -> tuple[TargetColumn, Expr]:
    """The column that takes a value, and the value as it is sent. Only text keeps a TIMESTAMPTZ's offset."""
    if has_offset(value) and (target := target_for(Plain.TIMESTAMP)).kind not in _TEXT_KINDS:
        return target, as_instant(value)
    if has_months(value) and (target := target_for(Plain.DURATION)).kind not in _TEXT_KINDS:
        if target.holds_months:
            if isinstance(writer, TakesSourceText):
                return replace(target, kind=SOURCE_TEXT), let(value, _interval_text)
            return replace(target, kind="string"), display(value)  # SQLite's durations are ISO text
        if not is_new:
            raise SourceError(f"column '{target.name}' is {target.native}, which does not hold calendar months")
        value = display(value)
    if writer.supports_nested and has_several_forms(value) and kind_of(type_of(value)) in NESTED:
        value = mixed_to_json(value)  # before the column is chosen, as it changes the type
    target = target_for(type_of(value))
    if target.takes_only_null:
        return target, value
    if target.kind in NESTED and writer.supports_nested:
        return target, mixed_to_json(value)
    if target.kind in ("json", *NESTED):
        return target, as_json(value)
    return target, as_text(value) if target.kind == "string" else value


def _interval_text(duration: Expr) -> Expr:
    return concat([display(months_of(duration)), " months ", display(exact_part(duration)), " microseconds"])

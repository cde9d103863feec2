"""A sync's values as its table would hold them. Otherwise a row would differ again as soon as it was written."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from relix.algebra.desugar.forms import CAST_SAMPLES
from relix.algebra.heading import Column
from relix.algebra.relations import Item, Name, Project, Rel
from relix.algebra.scalars import Compare, Literal, Ref, Scalar, constant
from relix.algebra.symbols import ConnectionTable
from relix.algebra.types import ANY, BOOLEAN, DATE, NUMBER, STRING, TIME, TIMESTAMP, ScalarType, Type
from relix.analysis.carried_columns import trace_carried
from relix.analysis.schema.headings import heading_of
from relix.execution.catalog.session_catalog import SessionCatalog
from relix.lowering.functions.diffs import WHOLE_DAY, WRITTEN_TEXT
from relix.planning.diffs import refuse_unless_null
from relix.planning.plan.calls import built_in
from relix.planning.source_text import with_source_text
from relix_dialects.stored import INFERRED, StoredType
from relix_federation.core.errors import SourceError

_UNLIKE = (BOOLEAN, NUMBER, DATE, TIME, TIMESTAMP)
_UUID_GROUPS = (0, 8, 12, 16, 20, 32)


def convert_as_written(source: Rel, table: Name, keys: Sequence[str], catalog: SessionCatalog) -> Rel:
    assert isinstance(table.symbol, ConnectionTable)
    heading, stored = heading_of(table), catalog.stored_types(table.symbol)
    positions = {name: at for name in heading_of(source).names if (at := heading.position(name)) is not None}
    types = {name: heading.columns[at].type for name, at in positions.items()}
    carried = trace_carried(source, catalog.stored_types)
    # A text column takes a file's own text, whatever was inferred.
    inferred = (c.name for c in heading_of(source).columns if c.type is not STRING and carried.get(c.name) == INFERRED)
    source, _ = with_source_text(source, [name for name in inferred if types.get(name) is STRING])
    items = []
    for column in heading_of(source).columns:
        name, value = column.name, _convert(column, types.get(column.name, ANY))
        if name in positions and _is_uuid(stored[positions[name]]) and not _is_uuid(carried.get(name)):
            value = _respell_uuid(value)
        elif (
            name in keys
            and column.type is STRING
            and isinstance(value, Ref)
            and types.get(name, ANY) not in (STRING, ANY)
        ):
            source, value = _refuse_text(source, value, types[name]), Literal(None)
        items.append(Item(value, name))
    return source if all(isinstance(each.value, Ref) for each in items) else Project(source, tuple(items))


def _convert(column: Column, target: Type) -> Scalar:
    value: Scalar = Ref((column.name,))
    own = column.type
    if target is STRING and own is not STRING:
        return built_in(WRITTEN_TEXT, value)
    if own is STRING and target in (DATE, TIMESTAMP):
        value, own = _parse_timestamp(value), TIMESTAMP
    if (own, target) == (TIMESTAMP, DATE):
        return built_in(WHOLE_DAY, value, Literal(column.name))
    if (own, target) in ((BOOLEAN, NUMBER), (DATE, TIMESTAMP), (STRING, TIME)):
        return _cast(value, target)
    if own is not target and own in _UNLIKE and target in _UNLIKE:
        raise SourceError(
            f"column '{column.name}' is a {str(target).upper()}, which does not hold a {str(own).upper()}; "
            "cast the values first"
        )
    return value


def _parse_timestamp(text: Scalar) -> Scalar:
    """A write also reads a space for the T, and the offsets +0200 and +02."""
    text = built_in("replace", text, Literal(" "), Literal("T"))
    for minutes, replacement in ((r"(\d\d)", r"\1:\2"), ("", r"\1:00")):
        text = built_in("regexp_replace", text, Literal(rf"(T.*[+-]\d\d){minutes}$"), Literal(replacement))
    return _cast(text, TIMESTAMP)


def _cast(value: Scalar, target: Type) -> Scalar:
    assert isinstance(target, ScalarType)
    return built_in("cast", value, CAST_SAMPLES[target])


def _refuse_text(source: Rel, key: Ref, target: Type) -> Rel:
    """The column holds no text, but a file with no rows has no other type."""
    message = Literal(f"the key '{key.parts[0]}' is a {str(target).upper()} in the table, which does not hold ")
    return refuse_unless_null(source, key, message, key, Literal("; cast the values first"))


def _is_uuid(stored: StoredType | None) -> bool:
    return stored is not None and stored.is_uuid


def _respell_uuid(text: Scalar) -> Scalar:
    """A uuid as servers print it. They also read capitals, braces and missing hyphens."""

    def replace_all(start: Scalar, replacements: dict[str, str]) -> Scalar:
        return reduce(
            lambda done, old: built_in("replace", done, Literal(old), Literal(replacements[old])), replacements, start
        )

    def has_length(value: Scalar, length: int) -> Scalar:
        return Compare(built_in("len", value), "=", constant(length))

    digits = replace_all(text, dict.fromkeys("{-}", ""))
    groups = (
        built_in("mid", digits, constant(start + 1), constant(end - start)) for start, end in pairwise(_UUID_GROUPS)
    )
    grouped = built_in("concat", *[part for group in groups for part in (Literal("-"), group)][1:])
    usual = built_in("iif", has_length(text, 36), text, built_in("iif", has_length(digits, 32), grouped, text))
    # Unlike LCase, every server can do this exactly.
    return replace_all(usual, {each: each.lower() for each in "ABCDEF"})

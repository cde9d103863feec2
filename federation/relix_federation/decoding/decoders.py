"""Decoders, which convert a transferred value to its resolved type, and their combinators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlglot import exp

from relix_dialects.duckdb.templates import Transform, cast_to, column, fail, field, let, list_transform, select, struct
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import ListOf, MapOf, Plain, StructOf, ValueType
from relix_federation.core.local_tables import Workspace

# A query that gives the values to be read has them in a column of this name.
VALUE = column("v")


@dataclass(frozen=True)
class Decoder:
    """Converts a transferred value to one of a resolved type. `read` may repeat its argument.

    A value that does not fit fails when it is read, so a column that nothing uses blocks nothing.
    """

    type: ValueType
    read: Transform

    def after(self, transform: Transform) -> Decoder:
        return Decoder(self.type, lambda value: let(transform(value), self.read))


def identity_decoder(type_: ValueType) -> Decoder:
    return Decoder(type_, lambda value: value)


def failing_decoder(message: str, type_: ValueType = Plain.STRING) -> Decoder:
    """A decoder that fails on any value but NULL."""
    failure = cast_to(fail(message), type_)
    return Decoder(type_, lambda value: fill("CASE WHEN $v IS NOT NULL THEN $failure END", v=value, failure=failure))


def map_values(values: Expr, transform: Transform) -> Expr:
    return select({"v": transform(VALUE)}, values)


def unnest_values(lists: Expr) -> Expr:
    return fill("SELECT unnest(v) AS v FROM $lists", lists=lists)


@contextmanager
def temporary_table(workspace: Workspace, query: Expr) -> Iterator[exp.Table]:
    """A query's rows in a table that lasts as long as the block."""
    table, _ = workspace.store(query)
    yield table
    workspace.drop(table)


def struct_decoder(fields: Sequence[tuple[str, Decoder]], parts: Sequence[Transform]) -> Decoder:
    """A struct with a field for each of a value's `parts`."""

    def read(value: Expr) -> Expr:
        packed = {f"f{i}": decoder.after(parts[i]).read(value) for i, (_, decoder) in enumerate(fields)}
        built = struct(**(packed or {"empty": cast_to(exp.Null(), Plain.NULL)}))
        return fill("CASE WHEN $v IS NOT NULL THEN $built END", v=value, built=built)

    return Decoder(StructOf(tuple((name, decoder.type) for name, decoder in fields)), read)


def list_decoder(element: Decoder) -> Decoder:
    return Decoder(ListOf(element.type), lambda value: list_transform(value, element.read))


def map_decoder(key: Decoder, value: Decoder) -> Decoder:
    """A list of entries, each with a `key` and a `value`."""

    def entry(pair: Expr) -> Expr:
        return struct(key=key.read(field(pair, "key")), value=value.read(field(pair, "value")))

    return Decoder(MapOf(value.type), lambda entries: list_transform(entries, entry))

"""Decoders, which convert a transferred value to its resolved type, and their combinators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.types import ListOf, MapOf, Plain, StructOf, ValueType
from relix_federation.local import Workspace
from relix_federation.reading.templates import Step, column, each, fail, field, held_as, let, select, sql, struct

# A query that gives the values to be read has them in a column of this name.
VALUE = column("v")


@dataclass(frozen=True)
class Reading:
    """Converts a transferred value to one of a resolved type. `read` may repeat its argument.

    A value that does not fit fails when it is read, so a column that nothing uses blocks nothing.
    """

    type: ValueType
    read: Step

    def after(self, transform: Step) -> Reading:
        return Reading(self.type, lambda value: let(transform(value), self.read))


def unchanged(type_: ValueType) -> Reading:
    return Reading(type_, lambda value: value.copy())


def refusal(message: str, type_: ValueType = Plain.STRING) -> Reading:
    """A decoder that fails on any value but NULL."""
    failure = held_as(fail(message), type_)
    return Reading(type_, lambda value: sql("CASE WHEN $v IS NOT NULL THEN $failure END", v=value, failure=failure))


def mapped(values: Expr, transform: Step) -> Expr:
    return select({"v": transform(VALUE)}, values)


def elements(lists: Expr) -> Expr:
    return sql("SELECT unnest(v) AS v FROM $lists", lists=lists)


@contextmanager
def kept(workspace: Workspace, query: Expr) -> Iterator[exp.Table]:
    """A query's rows in a table that lasts as long as the block."""
    table, _ = workspace.store(query)
    yield table
    workspace.run(sql("DROP TABLE $table", table=table))


def struct_reading(fields: Sequence[tuple[str, Reading]], parts: Sequence[Step]) -> Reading:
    """A struct with a field for each of a value's `parts`."""

    def read(value: Expr) -> Expr:
        packed = {f"f{i}": decoder.after(parts[i]).read(value) for i, (_, decoder) in enumerate(fields)}
        built = struct(**(packed or {"empty": held_as(exp.Null(), Plain.NULL)}))
        return sql("CASE WHEN $v IS NOT NULL THEN $built END", v=value, built=built)

    return Reading(StructOf(tuple((name, decoder.type) for name, decoder in fields)), read)


def list_reading(element: Reading) -> Reading:
    return Reading(ListOf(element.type), lambda value: each(value, element.read))


def map_reading(key: Reading, value: Reading) -> Reading:
    """A list of entries, each with a `key` and a `value`."""

    def entry(pair: Expr) -> Expr:
        return struct(key=key.read(field(pair, "key")), value=value.read(field(pair, "value")))

    return Reading(MapOf(value.type), lambda entries: each(entries, entry))

"""Metering in SQL: the functions through which DuckDB tells the meter of each vector of rows and of large values."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
from sqlglot import exp

from relix.execution.engine.meter import Meter
from relix.lowering.context import Context
from relix.lowering.select_builder import LimitClause, SelectBuilder, is_null_literal, wrap
from relix_dialects import portable as sql
from relix_dialects.duckdb.sizes import GROWING, Claimant, check_size, has_size
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.sql import function, number
from relix_dialects.types import Plain
from relix_federation.core.duckdb_statements import remove_functions
from relix_federation.core.local_tables import Workspace

_MAKE_ARRAYS = (Op.SERIES_THROUGH, Op.SERIES_BEFORE, Op.FLATTEN)
_ALL_ROWS = LimitClause(2**62 - 1, 0, ())
# DuckDB's functions are shared by all the runs of a session.
_numbers = itertools.count(1)


class Metering:
    """The functions that one attempt has given to DuckDB. Each takes TRUE first, and gives it back."""

    def __init__(self, workspace: Workspace, meter: Meter) -> None:
        self._connection = workspace.connection
        self._meter = meter
        self._names: dict[tuple[Callable[..., pa.Array], bool], str] = {}
        self._claimants: list[Claimant] = []  # by their numbers

    def count_rows(self, context: Context, builder: SelectBuilder) -> SelectBuilder:
        """The same rows, counted as they pass."""
        name = self._name(self._on_rows, ["BOOLEAN"], volatile=True)
        counter = sql.call(
            Op.PYTHON, Plain.BOOLEAN, sql.literal(name), sql.literal(True), volatile=True, constant=False
        )
        # DuckDB moves no volatile predicate into a subquery, and no other below a LIMIT. In a LATERAL's body it would
        # make a window of the LIMIT.
        counted = wrap(context, builder).but(where=(counter,), cut=None if builder.correlated else _ALL_ROWS)
        return wrap(context, counted)

    def reserve(self, claimant: Claimant, size: Expr) -> Expr:
        """The SQL by which an operation asks for the room for its result."""
        self._claimants.append(claimant)
        # An operation on constants is computed once, but a constant is copied for each row that leaves DuckDB.
        name = self._name(self._on_sizes, ["BOOLEAN", "BIGINT", "DOUBLE"], volatile=claimant.operation is None)
        return function(name, exp.true(), number(len(self._claimants) - 1), size)

    def check_exported(self, context: Context, builder: SelectBuilder) -> SelectBuilder:
        """The same rows, whose values ask for the room that they will take in Arrow."""
        if not any(has_size(type_of(each)) for each in builder.values):
            return builder

        def check(value: Expr) -> Expr:
            if is_null_literal(value) or not has_size(type_ := type_of(value)):
                return value
            checked = sql.call(Op.DECODE, type_, value)
            sql.DECODER.set(
                checked, lambda native: check_size(native, type_, partial(self.reserve, Claimant(None, keeps_all=True)))
            )
            return checked

        builder = wrap(context, builder)
        return builder.but(values=tuple(map(check, builder.values)))

    def _on_rows(self, granted: pa.ChunkedArray) -> pa.ChunkedArray:
        self._meter.add_rows(len(granted))
        return granted

    def _on_sizes(self, granted: pa.ChunkedArray, owners: pa.ChunkedArray, sizes: pa.ChunkedArray) -> pa.ChunkedArray:
        claimant, asked = self._claimants[owners[0].as_py()], [each or 0 for each in sizes.to_pylist()]
        if claimant.operation in GROWING:
            self._meter.check_value(max(asked), claimant.operation in _MAKE_ARRAYS)
        self._meter.hold(claimant, sum(asked), adding=claimant.keeps_all)
        return granted

    def _name(self, callback: Callable[..., pa.Array], takes: list[Any], volatile: bool) -> str:
        if (callback, volatile) not in self._names:
            name = f"relix_meter_{next(_numbers)}"
            options: dict[str, Any] = {"type": "arrow", "null_handling": "special", "side_effects": volatile}
            self._connection.create_function(name, callback, takes, "BOOLEAN", **options)
            self._names[callback, volatile] = name
        return self._names[callback, volatile]

    def close(self) -> None:
        remove_functions(self._connection, self._names.values())

"""Calling users' Python functions from DuckDB."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from relix.errors import QueryExecutionError
from relix.execution.output import export_value, python_values
from relix.lowering.representation import default_physical_type
from relix.lowering.scalar_context import PythonFunction
from relix_dialects import portable as sql
from relix_dialects.duckdb.storage import type_name
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import ValueType
from relix_federation.core.arrow.arrow_types import to_arrow_type
from relix_federation.core.duckdb_statements import remove_functions
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.python.python_values import to_python_value
from relix_federation.python.rows import to_arrow_value, transfer_type

# DuckDB's functions are shared by all the runs of a session.
_numbers = itertools.count(1)


def result_label(function: PythonFunction) -> str:
    return f"the result of {function.name}"


class PythonCalls:
    """The functions that one run has given to DuckDB, and their exceptions, which DuckDB keeps only as text."""

    def __init__(self, workspace: Workspace) -> None:
        self._connection = workspace.connection
        self._names: dict[tuple[PythonFunction, tuple[ValueType, ...], bool], str] = {}
        self._failures: dict[str, QueryExecutionError] = {}

    def call(self, function: PythonFunction, arguments: Sequence[Expr], *, forgiving: bool = False) -> Expr:
        """The result in its transfer type, perhaps unresolved. If `forgiving`, NULL where the function raises."""
        # A function of no arguments must still be told how many rows there are.
        given = [sql.literal(True), *arguments]
        types = tuple(map(type_of, given))
        result = transfer_type(default_physical_type(function.returns), result_label(function))
        key = function, types, forgiving
        if key not in self._names:
            self._names[key] = self._register(function, types, result, forgiving)
        return sql.call(Op.PYTHON, result, sql.literal(self._names[key]), *map(export_value, given), can_fail=True)

    def _register(
        self, function: PythonFunction, types: Sequence[ValueType], result: ValueType, forgiving: bool
    ) -> str:
        name = f"relix_python_{next(_numbers)}"

        stop = current_stop()

        def one(values: Sequence[Any]) -> Any:
            stop.check()
            try:
                value = None if any(each is None for each in values) else to_python_value(function.call(*values))
                return None if value is None else to_arrow_value(value, result, result_label(function))
            except Exception as error:
                if forgiving:
                    return None
                self._failures[name] = _failure(function, error)
                raise RuntimeError(f"{name} failed") from None

        def over_batch(*columns: pa.ChunkedArray) -> pa.Array:
            decoded = [python_values(c.combine_chunks(), type_) for c, type_ in zip(columns, types, strict=True)]
            return pa.array([one(row[1:]) for row in zip(*decoded, strict=True)], to_arrow_type(result))

        options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        self._connection.create_function(name, over_batch, None, type_name(result), **options)
        return name

    def failure_in(self, error: BaseException) -> QueryExecutionError | None:
        return next((failure for name, failure in self._failures.items() if f"{name} failed" in str(error)), None)

    def close(self) -> None:
        remove_functions(self._connection, self._names.values())


def _failure(function: PythonFunction, error: Exception) -> QueryExecutionError:
    if isinstance(error, SourceError):
        return QueryExecutionError(str(error))
    failure = QueryExecutionError(f"the function {function.name} raised {type(error).__name__}: {error}")
    failure.__cause__ = error
    return failure

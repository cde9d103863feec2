"""Lowering for DuckDB, where rows can be stored and looked at between operators."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pyarrow as pa
from sqlglot import exp

from relix.algebra.events import Event, Listener
from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.errors import QueryExecutionError
from relix.execution.engine.duckdb_engine import Engine
from relix.execution.engine.meter import Meter
from relix.execution.local.metering import Metering
from relix.execution.local.python_calls import PythonCalls, result_label
from relix.execution.local.temporary_tables import Layout, StoredRows
from relix.execution.output import export_value
from relix.execution.scans.arrow_streams import register_stream, select_all
from relix.lowering.context import Context, NeedsStage
from relix.lowering.functions.conversions import read_number
from relix.lowering.relations.aggregation.grouping import max_of, unnamed_heading
from relix.lowering.relations.rows import is_fallible_or_volatile
from relix.lowering.scalar_context import PythonFunction
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import SelectBuilder, build_statement, ensure_inlinable, is_null_literal, wrap
from relix.operators.host import Columns
from relix_dialects import portable as sql
from relix_dialects.dialect import Memo
from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.duckdb.sizes import SizeChecking
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, operation, type_of
from relix_dialects.types import ListOf, Plain, ValueType, is_final
from relix_federation.core.arrow.arrow_types import to_arrow_schema, to_arrow_type
from relix_federation.core.duckdb_statements import start_statement
from relix_federation.core.local_tables import Workspace

_FAR_TOO_MANY_DIGITS = 1000
_SEPARATOR = "\x1f"

# Called after a statement that may have read sources. Gives the seconds that those took.
OnRead = Callable[[], float]


class NeedsRows(Exception):
    """Lowering cannot go on from types alone."""


@dataclass
class Scope:
    tables: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)

    def keep(self, stored: StoredRows) -> StoredRows:
        """Lets rows outlive the scope."""
        self.kept.add(stored.name)
        return stored


class LocalContext(Context):
    local = True
    has_rows = True

    def __init__(
        self,
        now: datetime,
        engine: Engine,
        workspace: Workspace,
        measured: bool,
        report: Listener,
        on_read: OnRead,
        meter: Meter,
    ) -> None:
        super().__init__(now)
        self.engine = engine
        self.workspace = workspace
        self.measured = measured
        self.report = report
        self.python = PythonCalls(workspace)
        self.meter = meter
        self.metering = Metering(workspace, meter)
        self._checks_sizes = engine.budgets.max_value_bytes is not None
        self._dialect = SizeChecking(self.metering.reserve) if self._checks_sizes else DUCKDB
        # Whether every LATERAL runs its body once for each row; and whether a body's digits were asked for in vain.
        self.laterals_per_row = self.has_unmeasured_lateral = False
        # The operator being lowered.
        self.operator = ""
        # How many statements have run. What was lowered while none did follows from types alone.
        self.statements_run = 0
        self._types_only = False
        self._on_read = on_read
        self._memo: Memo = {}
        self._texts: dict[Hashable, str] = {}
        self._scopes: list[Scope] = []
        # The names of dropped tables are used again, so that a loop's statements repeat.
        self._free_names: list[str] = []

    def text(self, query: Expr) -> str:
        return self._dialect.text(query, self._memo)

    def export_text(self, builder: SelectBuilder) -> str:
        """The query for a SELECT whose rows go to Arrow."""
        if self._checks_sizes:
            self.meter.release()
            builder = self.metering.check_exported(self, builder)
        return self.text(build_statement(self, builder))

    def remembered(self, key: Hashable, query: Callable[[], Expr]) -> str:
        if key not in self._texts:
            self._texts[key] = self.text(query())
        return self._texts[key]

    def _count_statement(self) -> None:
        if self._types_only:
            raise NeedsRows
        self.statements_run += 1
        self.meter.release()

    @contextmanager
    def without_rows(self) -> Iterator[None]:
        """Within it, whatever would run a statement raises NeedsRows."""
        outside, self._types_only = self._types_only, True
        try:
            yield
        finally:
            self._types_only = outside

    def run(self, text: str) -> list[tuple[Any, ...]]:
        self._count_statement()
        return self.workspace.execute(text).fetchall()

    def rows(self, query: Expr) -> list[tuple[Any, ...]]:
        return self.run(self.text(query))

    def arrow_of(self, builder: SelectBuilder) -> Columns:
        self._count_statement()
        builder = ensure_inlinable(self, builder)
        query = self.export_text(builder.but(values=tuple(map(export_value, builder.values))))
        connection = self.workspace.connection
        table: pa.Table = start_statement(connection, query, lambda: connection.sql(query).to_arrow_table())
        self._on_read()
        types = [type_of(value) for value in builder.values]
        # Only names and units differ.
        pairs = zip((each.combine_chunks() for each in table.columns), map(to_arrow_type, types), strict=False)
        return Columns([each if each.type == type_ else each.view(type_) for each, type_ in pairs], types, len(table))

    def store(self, builder: SelectBuilder) -> StoredRows:
        started = time.perf_counter()
        stored = self.create(*self.prepare_store(builder))
        # Its inputs were read while it was filled, and their time is reported as theirs.
        seconds = max(0, time.perf_counter() - started - self._on_read())
        if not self._scopes:
            description = f"buffered {stored.rows} row{'s' * (stored.rows != 1)} for {self.operator}"
            self.report(Event("EXECUTE", "MATERIALIZE", description, self.operator, stored.rows, seconds))
        return stored

    def prepare_store(self, builder: SelectBuilder) -> tuple[str, Layout]:
        """The query for a SELECT's rows, and how they will lie in a table."""
        everything = (*builder.values, *builder.hidden.values())
        kept = tuple(index for index, value in enumerate(everything) if not is_null_literal(value))
        working = builder.but(heading=unnamed_heading(len(everything)), values=everything, hidden={})
        types, held = tuple(map(type_of, builder.values)), tuple(type_of(everything[index]) for index in kept)
        layout = Layout(
            builder.heading, types, tuple(builder.hidden), kept, held, builder.natural or bool(builder.order)
        )
        return self.text(build_statement(self, working, kept)), layout

    def create(self, query: str, layout: Layout) -> StoredRows:
        name = self._free_names.pop() if self._free_names else self.workspace.fresh_name()
        ((count,),) = self.run(f"CREATE TEMPORARY TABLE {name} AS {query}")
        if self._scopes:
            self._scopes[-1].tables.add(name)
        return StoredRows(self, name, layout, count)

    def store_arrays(self, layout: Layout, arrays: Sequence[pa.Array]) -> StoredRows:
        self._count_statement()
        types = layout.physical_types or [Plain.NULL]
        arriving = register_stream(
            self.workspace, [pa.record_batch(list(arrays), schema=to_arrow_schema(types))], types
        )
        stored = self.create(DUCKDB.print(select_all(arriving.copy())), layout)
        self.workspace.connection.unregister(arriving.name)
        return stored

    def append(self, stored: StoredRows, more: StoredRows) -> None:
        def query() -> Expr:
            builder = more.read()
            return build_statement(
                self, builder.but(values=tuple(map(convert, builder.values, stored.types))), stored.layout.kept
            )

        self.run(f"INSERT INTO {stored.name} {self.remembered((stored.signature, more.signature), query)}")
        stored.rows += more.rows

    def drop(self, stored: StoredRows) -> None:
        self._drop(stored.name)

    def _drop(self, name: str) -> None:
        self.run(f"DROP TABLE {name}")
        self._free_names.append(name)
        for scope in self._scopes:
            scope.tables.discard(name)

    @contextmanager
    def scope(self) -> Iterator[Scope]:
        """A scope whose tables are dropped at its end. After an error, tables go with the run's connection."""
        outside = self._memo, self.aliased
        self._memo, self.aliased = {}, dict(self.aliased)
        self._scopes.append(scope := Scope())
        try:
            yield scope
        finally:
            self._scopes.pop()
            self._memo, self.aliased = outside
        for name in scope.tables - scope.kept:
            self._drop(name)
        if self._scopes:
            self._scopes[-1].tables |= scope.kept

    def build_or_stage(self, build: Callable[..., SelectBuilder], inputs: Sequence[SelectBuilder]) -> SelectBuilder:
        """`build(*inputs)`; again, over stored inputs, if it must look at their values."""
        outside, self.staged = self.staged, False
        try:
            return build(*inputs)
        except NeedsStage:
            inputs = [each if each.correlated else self.materialize(each) for each in inputs]
            self.staged = True
            return build(*inputs)
        finally:
            self.staged = outside

    def materialize(self, builder: SelectBuilder) -> SelectBuilder:
        if builder.correlated:
            raise QueryExecutionError(
                "PIVOT cannot make other columns for each row of a LATERAL; put it above the LATERAL"
            )
        unchanged = (
            builder.is_plain and not builder.where and not builder.joins and not is_fallible_or_volatile(builder.values)
        )
        return builder if builder.stored and unchanged else self.store(builder).read()

    def digits_in(self, text: Expr) -> tuple[int, int] | None:
        closed = _with_variables_bound(text)
        if closed is None or facts(closed).volatile:
            return None
        tables = {node.table for node in _parts(closed) if type(node) is exp.Column}
        is_in_body = self.outer_row is not None
        if len(tables) > 1:
            self.has_unmeasured_lateral |= is_in_body
            return None
        if tables and not self.staged:
            raise NeedsStage
        if any(self.aliased[alias].correlated for alias in tables):
            self.has_unmeasured_lateral = True
            return None
        source = self.aliased[tables.pop()] if tables else SelectBuilder(Heading(), ())
        # Guards are not in force here, so a value that fails counts as none.
        value = sql.call(Op.TRY, Plain.STRING, closed)
        if any(operation(node) == Op.JOIN_TEXTS for node in _parts(closed)):
            texts = sql.call(Op.SPLIT_TEXT, ListOf(Plain.STRING), value, sql.literal(_SEPARATOR))
            value = sql.call(Op.UNNEST, Plain.STRING, texts, constant=False)
        inner = source.but(heading=unnamed_heading(1), values=(value,), order=(), natural=False, hidden={})
        return self._most_digits(inner)

    def call_python(self, function: PythonFunction, arguments: Sequence[Expr]) -> Expr:
        """A number or a nested value is typed by all that the function gives, so that is found out first."""
        result, label = self.python.call(function, arguments), result_label(function)
        if is_final(type_of(result)):
            return result
        tried = self._on_every_row(self.python.call(function, arguments, forgiving=True))
        if tried is not None:
            return self._read(result, type_of(result), tried, label)
        if type_of(result) is not Plain.NUMBER:
            raise QueryExecutionError(f"the type of {label} cannot be found here; call it in a π of its own")
        unmarked = sql.call(Op.REPLACE, Plain.STRING, result, sql.literal("d"), sql.literal(""))
        return read_number(self, function.name, unmarked)

    def read_json(self, text: Expr) -> Expr:
        label, tried = self.quote(), self._on_every_row(text)
        if tried is None:
            raise QueryExecutionError(f"the type of {label} cannot be found here; make its text a column first")
        return self._read(text, Plain.ANY, tried, label)

    def _read(self, value: Expr, stored: ValueType, tried: Expr, label: str) -> Expr:
        """`value` in the type of all that the query `tried` gives."""
        from relix_federation.decoding.conversions import build_decoder

        self._count_statement()
        reading = build_decoder(self.workspace, self._dialect.translate(tried, self._memo), stored, Plain.ANY, label)
        read = sql.call(Op.DECODE, reading.type, value)
        sql.DECODER.set(read, reading.after(lambda bound: bound).read)
        return read

    def _on_every_row(self, value: Expr) -> Expr | None:
        """A query whose column `v` has a value for each row that it could be asked of, if there can be one."""
        closed = _with_variables_bound(value, over_arrays=False)
        if closed is None or facts(closed).volatile:
            return None
        sources = [self.aliased[t] for t in dict.fromkeys(n.table for n in _parts(closed) if type(n) is exp.Column)]
        if sources and not self.staged:
            raise NeedsStage
        if any(each.correlated for each in sources):
            return None
        first, *rest = sources or [SelectBuilder(Heading(), ())]
        builder = first.unordered().but(
            heading=unnamed_heading(1),
            values=(sql.call(Op.TRY, type_of(value), closed),),
            joins=tuple(exp.Join(this=each.source, kind="CROSS") for each in rest),
            ctes=tuple(dict.fromkeys(cte for each in sources for cte in each.ctes)),
        )
        query = build_statement(self, builder)
        query.expressions[0].set("alias", sql.identifier("v"))
        return query

    def _most_digits(self, texts: SelectBuilder) -> tuple[int, int]:
        builder = wrap(self, texts)
        (text,) = builder.values
        most = tuple(max_of(sql.call(name, Plain.FLOAT, text)) for name in (Op.WHOLE_DIGITS, Op.SCALE_DIGITS))
        numeric = sql.call(Op.IS_NUMERIC_TEXT, Plain.BOOLEAN, text)
        (row,) = self.rows(
            build_statement(self, builder.but(heading=unnamed_heading(2), values=most, where=(numeric,), group=()))
        )
        whole, scale = (int(min(max(each or 0, 0), _FAR_TOO_MANY_DIGITS)) for each in row)
        return max(whole, int(scale == 0)), scale


def _parts(root: Expr) -> list[Expr]:
    return list(postorder(root, lambda node: node.iter_expressions()))


def _with_variables_bound(value: Expr, over_arrays: bool = True) -> Expr | None:
    """The text `value` with its variables bound, if they can be. Over an array it is every such text, joined."""
    while True:
        parts = _parts(value)
        bound = {
            sql.VARIABLE_NAME.of(node)
            for node in parts
            if operation(node) in (Op.LET, Op.MAP_ELEMENTS, Op.FILTER_ELEMENTS)
        }
        free = [node for node in parts if operation(node) == Op.VARIABLE and sql.VARIABLE_NAME.of(node) not in bound]
        if not free:
            return value
        # The latest first, since what it stands for may use the earlier ones.
        latest = max(free, key=lambda node: int(sql.VARIABLE_NAME.of(node)[1:]))
        if given := sql.BOUND_VALUE.get(latest):
            value = sql.binding(Op.LET, Plain.STRING, given, latest, value)
        elif over_arrays and (array := sql.BOUND_ARRAY.get(latest)):
            texts = sql.binding(Op.MAP_ELEMENTS, ListOf(Plain.STRING), array, latest, value)
            value = sql.call(Op.JOIN_TEXTS, Plain.STRING, texts, sql.literal(_SEPARATOR))
        else:
            return None

"""A session: what has been declared, and the connections that serve it."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NoReturn, Self

from relix.algebra.operators.analytics import WINDOW_FUNCTIONS
from relix.algebra.relations import Rel
from relix.algebra.statements import ConnectionDeclaration, Query, Statement
from relix.algebra.symbols import FILE_KINDS, Connection
from relix.algebra.types import Type, without_sizes
from relix.analysis.binding.parameters import bind_parameters
from relix.analysis.diagnostics import diagnostic
from relix.analysis.model import Diagnostic, Model
from relix.api import habits
from relix.api.builders.expressions import check_name, node_of
from relix.api.inputs import Inputs
from relix.api.relations.outputs import PathLike
from relix.api.relations.relation import Relation
from relix.api.runtime import Runtime
from relix.api.sandbox import Sandbox
from relix.api.warning import emit_warnings
from relix.errors import (
    AnalysisError,
    CannotPickle,
    ParseError,
    QueryExecutionError,
    RelixError,
    ScriptError,
    expect,
    path_text,
)
from relix.execution.catalog.confinement import folders_read
from relix.execution.catalog.snapshots import CatalogSnapshot
from relix.execution.catalog.sources import Sources
from relix.execution.catalog.user_connectors import Factory
from relix.execution.engine.budgets import Budgets
from relix.execution.engine.duckdb_engine import Engine, closed_error
from relix.execution.engine.progress import Progress
from relix.lowering.functions import FUNCTIONS
from relix.lowering.functions.python import python_function
from relix.lowering.scalar_context import PythonFunction
from relix.planning.techniques.context import TECHNIQUES
from relix.syntax.lexer.keywords import AGGREGATES
from relix.syntax.lexer.tokens import MAX_SCRIPT_LENGTH
from relix.syntax.nesting_limit import check_nesting
from relix.syntax.parser.parse import parse_relation, parse_script, parse_type
from relix_federation.core.errors import SourceError
from relix_federation.core.process import forks
from relix_federation.core.registry import BUILT_IN_KINDS, SPARK_KIND
from relix_federation.handles import target_of

_MOST_GENERATED_NAMES = 100


class Session(Inputs):
    """A session, made by `relix.open`. Any thread may use it."""

    def __init__(self, runtime: Runtime, base_dir: Path) -> None:
        self._runtime = runtime
        self._base_dir = base_dir
        self._lock = forks.Lock()
        self._model = runtime.model(FUNCTIONS)
        runtime.session_model = weakref.WeakMethod(self._current_model)
        self._generated_names: dict[str, None] = {}

    def _current_model(self) -> Model:
        return self._model

    def __reduce__(self) -> NoReturn:
        raise CannotPickle("a session cannot be pickled; send its relations, or open another in the worker")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            return habits.missing_attribute(self, name, habits.SESSION)

    def cancel(self) -> None:
        """Stops every running query and open stream, on the servers too. Each raises a QueryExecutionError."""
        self._runtime.engine.supervisor.stop_all(lambda: QueryExecutionError("the query was cancelled"))

    def close(self) -> None:
        """Ends open streams and releases every connection. Relations still render afterwards, but do not run."""
        self._runtime.close()

    def define(self, text: str) -> Self:
        """Adds declarations, all or none. A `query` is refused: use `script` for those."""
        statements = self._parse(text)
        if query := next((each for each in statements if isinstance(each, Query)), None):
            raise AnalysisError("define takes no query", query.span, "use script() to get its rows")
        self._add(statements, self._base_dir)
        return self

    def script(self, text: str | list[Statement] | tuple[Statement, ...]) -> list[Relation]:
        """Adds a script's declarations, as text or as nodes, and gives a labelled relation for each of its queries."""
        statements = text if isinstance(text, list | tuple) else self._parse(text)
        for each in statements:
            expect(isinstance(each, Statement), "a script is one text, or a list of statement nodes", each)
        return self._add(statements, self._base_dir)

    def load(self, path: PathLike) -> list[Relation]:
        """`script` for a file. Its paths and imports are found beside it."""
        file = self._base_dir / path_text(path, "the script's file")
        try:
            with file.open(encoding="utf-8-sig") as stream:
                text = stream.read(MAX_SCRIPT_LENGTH + 1)
        except OSError as error:
            raise RelixError(f"cannot read the script {os.fspath(path)}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise ParseError(f"the script {os.fspath(path)} is not UTF-8: see byte {error.start}") from None
        return self._add(self._parse(text, os.fspath(path)), file.parent)

    def _parse(self, text: str, file: str | None = None) -> tuple[Statement, ...]:
        with self._runtime.preparing(text):
            return parse_script(text, file)

    def _add(self, statements: Sequence[Statement], base_dir: Path) -> list[Relation]:
        with self._lock, self._runtime.preparing():
            if self._runtime.engine.closed:
                raise closed_error()
            model, queries = self._model.extend_with(statements, base_dir)
            # A warning that is turned into an error adds nothing either.
            emit_warnings(model.warnings(statements, [tree for _, tree in queries]))
            self._model = model
            return [Relation(self._runtime, self._model, tree, label) for label, tree in queries]

    def _enter_sandbox(self, sandbox: Sandbox) -> None:
        """Adds a sandbox's declarations, and then closes the session to any others that reach outside it."""
        runtime = self._runtime
        runtime.sources.readers.is_sandboxed = True
        self._add(sandbox.declarations, sandbox.folder)
        if (folders := folders_read(self._model.declared_symbols(), runtime.sources.placeholders)) is not None:
            runtime.engine.confine(folders)
        self._model = self._model.sandboxed()
        runtime.sandbox, runtime.policy = sandbox, self._model.policy

    def _keep_for_a_while(self, name: str) -> None:
        """Only the latest of the sources that we named stay declared, as each value of a parameter makes another."""
        with self._lock:
            self._generated_names.pop(name, None)
            self._generated_names[name] = None
            if len(self._generated_names) > _MOST_GENERATED_NAMES:
                del self._generated_names[oldest := next(iter(self._generated_names))]
                self._model = self._model.without(oldest)

    def relation(self, expression: str | Rel, /, **params: object) -> Relation:
        """One expression, as text or as a tree, analysed now. `params` are the values of its `$name`s."""
        expect(isinstance(expression, str | Rel), "relation takes Relix text or a tree", expression)
        with self._runtime.preparing(expression):
            written = parse_relation(expression) if isinstance(expression, str) else check_nesting(expression)
            model = self._refreshed([written])
            tree, lints = model.bind_and_check(written)
        emit_warnings(lints)
        values = {name: model.bind(node_of(value)) for name, value in params.items()}
        return Relation(self._runtime, model, bind_parameters(tree, values))

    def from_sql(self, text: str, /, **params: object) -> Relation:
        """One query in DuckDB's SQL, over all that the session knows. `params` are the values of its `$name`s."""
        from relix.sql import parsing, queries  # Relix text is analysed sooner without it

        with self._runtime.preparing(text):
            syntax = parsing.parse_query(text)
            model = self._refreshed(queries.names_in(syntax))
            values = {name: model.bind(node_of(value)) for name, value in params.items()}
            return Relation(self._runtime, model, queries.translate_query(syntax, model, values))

    def _refreshed(self, written: Sequence[Rel]) -> Model:
        """The model, with what these expressions name bound to its current heading."""
        before = self._model
        if (model := before.refresh_for(*written)) is not before:
            with self._lock:
                self._model = model if self._model is before else self._model
        return model

    def connection(self, name: str, target: object) -> Self:
        """Declares a connection to a URL, or to an `Engine`, `Database` or `SparkSession`, which is never closed."""
        self._connect(name, target)
        return self

    def _connect(self, name: str, target: object, kind: str | None = None) -> Connection:
        self._runtime.refuse_in_sandbox("declaring a connection")
        try:
            kind, options, connector = target_of(target, f"${{{check_name(name).upper()}_URL}}", kind)
        except SourceError as error:
            raise AnalysisError(f"connection '{name}': {error}") from None
        declaration = ConnectionDeclaration(name, kind, tuple(options.items()))
        connection = Connection(name, kind, declaration.options, str(self._base_dir))
        handle = self._runtime.sources.connections.handles.get(connection)
        if handle is not None and handle != target:
            raise AnalysisError(f"there is already a connection '{name}'")
        self._add([declaration], self._base_dir)
        if connector and handle is None:
            self._runtime.sources.connections.adopt(connection, target, connector)
        return connection

    def transaction(self, connection: str) -> AbstractContextManager[None]:
        """A `with` block whose writes to a connection commit together or not at all. Its reads see those writes.

        It belongs to the thread that enters it. If a write fails, nothing is committed, even if the error is caught.
        """
        from relix.api.writing.transactions import run_transaction

        self._runtime.refuse_in_sandbox("a transaction")
        return run_transaction(self._runtime, self._model.connection(connection))

    def connector(self, kind: str, factory: Factory) -> Self:
        """Serves `connection x from KIND { … }`. `factory(name, options)` makes each connection's connector, once."""
        if not _is_plain_name(kind) or kind.lower() in (*BUILT_IN_KINDS, *FILE_KINDS):
            raise AnalysisError(f"a connector's kind must be a plain word that is not built in, unlike {kind!r}")
        if not callable(factory):
            raise AnalysisError(f"the factory of the connector '{kind}' must be a function of a name and options")
        self._runtime.sources.connections.serve(kind.lower(), factory)
        return self

    def function(self, name: str, fn: Callable[..., object], args: Sequence[str], returns: str) -> Self:
        """Adds a scalar function. `args` and `returns` are types, such as "NUMBER". It is not called on NULL."""
        if not _is_plain_name(name) or name.lower() in FUNCTIONS or name.upper() in (*AGGREGATES, *WINDOW_FUNCTIONS):
            raise AnalysisError(f"a function's name must be a plain word that is not built in, unlike {name!r}")
        if not callable(fn) or isinstance(args, str) or not isinstance(args, Sequence):
            raise AnalysisError(f'{name} needs a Python function and a list of types, such as ["NUMBER"]')
        takes = [_function_type(each) for each in args]
        function = python_function(PythonFunction(name, fn, _function_type(returns)), takes)
        with self._lock:
            self._model = self._model.with_function(function)
        return self

    def validate(self, text: str) -> list[Diagnostic]:
        """Every error and warning in a script. It raises nothing and adds nothing."""
        expect(not isinstance(text, list), "validate takes one text", text)
        try:
            with self._runtime.preparing(text):
                return self._model.validate(text, self._base_dir)
        except RelixError as error:  # a sandbox's limit
            if not isinstance(text, str):  # the caller's mistake, not the script's
                raise
            return [diagnostic("error", ScriptError(str(error)))]

    def definitions(self) -> str:
        """The declarations as a script."""
        return self._model.definitions()

    def statements(self) -> tuple[Statement, ...]:
        """The declarations as nodes."""
        return self._model.statements()

    def ir(self, names: Iterable[str] | None = None) -> str:
        """A report of the symbols and the views' trees; of only these relations, if `names` are given."""
        return self._model.ir(names)

    def model(self) -> Model:
        """The analysis as it stands. Later declarations do not change it."""
        return self._model

    def capture_catalog(self) -> CatalogSnapshot:
        """The heading and statistics of every connection's table named so far, for `relix.open(catalog=…)`."""
        self._runtime.refuse_in_sandbox("capturing the catalog")
        return self._runtime.sources.catalog.capture(self._model.connection_tables(), self._runtime.now())


def _is_plain_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier()


def open(
    *,
    base_dir: PathLike | None = None,
    env: Mapping[str, str] | None = None,
    clock: Callable[[], datetime] | None = None,
    catalog: CatalogSnapshot | PathLike | None = None,
    max_fixpoint_rounds: int | None = None,
    max_materialized_rows: int | None = None,
    max_processed_rows: int | None = None,
    timeout: float | None = None,
    memory_limit: str | None = None,
    threads: int | None = None,
    techniques: Mapping[str, bool] | None = None,
    remote_files: bool | Literal["stores"] = True,
    spark: object = None,
    progress: bool | None = None,
    fixtures: Mapping[str, object] | None = None,
    sandbox: PathLike | Mapping[str, object] | Sandbox | None = None,
) -> Session:
    """Starts a session.

    Relative paths start at `base_dir` (the working directory). `env` fills `${NAME}` (`os.environ`). `clock` gives
    NOW(). `catalog` is a snapshot, or its file, to analyse and plan by. `memory_limit` and `threads` bound DuckDB.
    `timeout` is the most seconds that one execution may take.
    `max_fixpoint_rounds` and `max_materialized_rows` limit each operator: one that passes either is an error.
    `max_processed_rows` limits the rows that all the sources and operators of one execution give together.
    Without `remote_files`, files at https URLs and in object stores are refused; with "stores", only the former.
    `techniques` turns the planner's ways of moving less data on or off by name, where it would choose by cost.
    `spark` is an sc:// URL, "local[2]" or a SparkSession. It becomes the connection `spark`, and reads Parquet sources.
    `progress` turns the bar for long work on or off; by default a terminal or a notebook has it.
    `fixtures` maps sources and tables, such as "shop.orders", to the rows that stand in for them in a test.
    `sandbox` is a JSON file, or a dict, with the `declarations` that are all that queries can read and the `limits`
    that they run under. The options above can only tighten those.
    """
    options = dict(locals())
    expect(isinstance(env, Mapping | None), "env must be a mapping of names to text", env)
    expect(clock is None or callable(clock), "clock must be a function that gives a datetime", clock)
    expect(isinstance(techniques, Mapping | None), "techniques must map names to True or False", techniques)
    expect(
        isinstance(remote_files, bool) or remote_files == "stores",
        'remote_files must be True, False or "stores"',
        remote_files,
    )
    expect(isinstance(fixtures, Mapping | None), "fixtures must map names to rows", fixtures)
    for name in techniques or ():
        if name not in TECHNIQUES:
            raise RelixError(f"there is no technique '{name}'; they are {', '.join(TECHNIQUES)}")
    folder = Path("." if base_dir is None else path_text(base_dir, "base_dir")).absolute()
    if not isinstance(catalog, CatalogSnapshot | None):
        catalog = CatalogSnapshot.load(folder / path_text(catalog, "a catalog that is no snapshot"))
    budgets = Budgets(max_fixpoint_rounds, max_materialized_rows, max_processed_rows)
    if sandbox is not None:
        if spark is not None:
            raise RelixError("a sandbox cannot go with spark, as its limits do not reach a cluster")
        sandbox = Sandbox.read(sandbox, folder)
        budgets, timeout = sandbox.tighten(budgets), sandbox.timeout(timeout)
    engine = Engine(memory_limit, threads, budgets, timeout, Progress(progress))
    sources = Sources(engine, os.environ if env is None else env, catalog, dict(techniques or {}))
    sources.readers.downloads.allowed = remote_files is True
    sources.readers.datasets.stores.allowed = bool(remote_files)
    options |= {"base_dir": folder, "catalog": catalog, "techniques": dict(techniques or {}), "fixtures": None}
    session = Session(Runtime(engine, sources, folder, clock, open, options), folder)
    if spark is not None:
        sources.catalog.spark = session._connect("spark", spark, SPARK_KIND)
    with ExitStack() as unless_ready:
        unless_ready.enter_context(session)
        if fixtures:
            from relix.api.fixtures import install_fixtures

            install_fixtures(session, session._runtime, fixtures)
        if sandbox is not None:
            session._enter_sandbox(sandbox)
        unless_ready.pop_all()
    return session


def _function_type(written: object) -> Type:
    type_ = parse_type(str(written))
    if without_sizes(type_) != type_:
        raise AnalysisError(f"a function's type takes no size, as {written} has", hint="write NUMBER")
    return type_

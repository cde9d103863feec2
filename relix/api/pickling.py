"""Pickling a relation: its tree, declarations and session options, but no connection and no `${NAME}` value."""

from __future__ import annotations

import dataclasses
import io
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from relix.algebra.node import Node, postorder
from relix.algebra.symbols import Connection, Function, InMemoryTable, SystemTable
from relix.analysis.declarations.fixtures import Fixtures
from relix.analysis.model import Model
from relix.api.runtime import RUNTIMES, Runtime
from relix.errors import CannotPickle, QueryExecutionError, a_or_an
from relix.lowering.functions import FUNCTIONS
from relix.lowering.functions.python import python_function_of
from relix.lowering.scalar_context import PythonFunction
from relix_federation.core.process import forks

_ADVICE = "define it at the top level of a module"
_opening = forks.Lock()


def pack(runtime: Runtime, model: Model, fields: Mapping[str, Any]) -> bytes:
    """What the relation with these `fields` reads must travel. What else cannot, fails if it is used on arrival."""
    if runtime.sandbox:
        raise CannotPickle("a sandbox's relation cannot be pickled, as it holds what the sandbox hides; send its text")
    read = list(_nodes_under(each for each in fields.values() if isinstance(each, Node)))
    connections = runtime.sources.connections
    handles = {each: a_or_an(type(handle).__name__) for each, handle in connections.handles.items()}
    for each in read:
        if isinstance(each, Connection) and each in handles:
            raise CannotPickle(
                f"connection '{each.name}' cannot be pickled, as it is {handles[each]}; declare it by its URL"
            )
    left = {each: _stayed(f"connection '{each.name}'", f"it is {what}") for each, what in handles.items()}
    left |= connections.left
    kinds = {each.kind for each in read if isinstance(each, Connection)}
    factories = {
        kind: _Packed.of(factory, f"the connector '{kind}'", kind in kinds)
        for kind, factory in connections.factories.items()
    }
    options = dict(runtime.options)
    env = options.pop("env")
    options["clock"] = options["clock"] and _Packed.of(options["clock"], "the session's clock", is_needed=True)
    if not isinstance(options["spark"], str):
        options["spark"] = None  # it is among the handles
    fixtures = dataclasses.replace(runtime.sources.catalog.fixtures, rows={})
    names = None if env is None or env is os.environ else frozenset(env)
    session = _Session(
        runtime.id, partial(runtime.open, **options), names, fixtures, factories, connections.left | left
    )
    environment, functions = model.declarations()
    own = {name: each for name, each in functions.items() if each is not FUNCTIONS.get(name)}
    declared = [*environment.symbols.values(), *(each.declaration for each in environment.symbol_table)]
    stream = io.BytesIO()
    try:
        # Each node comes after its parts, so that pickle never goes deep.
        _Pickler(stream, read).dump((read, list(_nodes_under(declared)), session, environment, own, fields))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        if isinstance(error, CannotPickle):
            raise
        raise CannotPickle(f"the relation cannot be pickled: {error}") from error
    return stream.getvalue()


def unpack(cls: type, packed: bytes) -> Any:
    _, _, session, environment, own, fields = pickle.loads(packed)
    runtime = session.runtime()
    return cls(runtime, runtime.model(FUNCTIONS | own, environment), **fields)


@dataclass(frozen=True)
class _Session:
    id: str
    open: partial[Any]
    names: frozenset[str] | None  # that `${NAME}` may use, if the session had an `env` of its own
    fixtures: Fixtures
    factories: Mapping[str, Any]
    left: Mapping[Connection, str]

    def runtime(self) -> Runtime:
        """One for all the relations of a session in a process. One that is opened here closes with the last of them."""
        with _opening:
            runtime = RUNTIMES.get(self.id)
            if runtime is None or runtime.engine.closed:
                env = None if self.names is None else _SomeVariables(self.names)
                runtime = self.open(env=env)._runtime
                runtime.adopt_id(self.id)
                runtime.sources.catalog.fixtures = self.fixtures
                runtime.close_when_collected()
            connections = runtime.sources.connections
            connections.factories = {**self.factories, **connections.factories}
            connections.left |= {key: why for key, why in self.left.items() if key not in connections.handles}
        return runtime


@dataclass(frozen=True)
class _SomeVariables(Mapping[str, str]):
    """Some of the process's environment variables."""

    names: frozenset[str]

    def __getitem__(self, name: str) -> str:
        if name not in self.names:
            raise KeyError(name)
        return os.environ[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.names if name in os.environ)

    def __len__(self) -> int:
        return len(list(iter(self)))


@dataclass(frozen=True)
class _Packed:
    """A program's function, pickled apart: a pool whose worker fails to unpickle a task may wait for it for ever."""

    label: str
    pickled: bytes

    @staticmethod
    def of(function: object, label: str, is_needed: bool) -> _Packed | _LeftBehind:
        try:
            return _Packed(label, pickle.dumps(function, pickle.HIGHEST_PROTOCOL))
        except Exception as error:
            if is_needed:
                raise CannotPickle(f"{label} cannot be pickled ({error}); {_ADVICE}") from error
            return _LeftBehind(_stayed(label, f"pickle refused it; {_ADVICE}"))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack_function, (self.label, self.pickled)


def _unpack_function(label: str, pickled: bytes) -> object:
    try:
        return pickle.loads(pickled)
    except Exception as error:
        return _LeftBehind(f"{label} cannot be unpickled in this process ({error}); {_ADVICE} that it can import")


@dataclass(frozen=True, eq=False)
class _LeftBehind:
    """Stands for a function, or for a table's rows, that did not travel."""

    message: str
    stored_types = ()

    def __call__(self, *arguments: object) -> NoReturn:
        raise QueryExecutionError(self.message)

    open = __call__


def _stayed(label: str, reason: str) -> str:
    return f"{label} did not travel with the pickled relation, as {reason}"


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, read: list[Node]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        functions = (value for each in read for value in vars(each).values() if isinstance(value, Function))
        self._needed = {*map(id, read), *(id(python_function_of(each)) for each in functions)}

    def reducer_override(self, value: object) -> Any:
        is_needed = id(value) in self._needed
        match value:
            case Function(name=name) if FUNCTIONS.get(name.lower()) is value:
                return _built_in, (name.lower(),)
            case PythonFunction(name, call, returns):
                return PythonFunction, (name, _Packed.of(call, f"the function '{name}'", is_needed), returns)
            case Connection(name=name, rows=rows) if rows:
                return value.replace(rows=_Packed.of(rows, f"the source '{name}'", is_needed)).__reduce__()
            case InMemoryTable(name=name) if not is_needed:
                rows = _LeftBehind(_stayed(f"the table '{name}'", "that did not read it"))
                return value.replace(rows=rows).__reduce__()
            case SystemTable():
                return value.replace(rows=partial(tuple, tuple(value.rows()))).__reduce__()
        return NotImplemented


def _built_in(name: str) -> Function:
    function: Function = FUNCTIONS[name]
    return function


def _nodes_under(roots: Iterable[Node]) -> Iterator[Node]:
    """The nodes that the roots reach, through their symbols too, each after its parts."""

    def parts(whole: Any) -> list[Any]:
        values = [getattr(whole, each.name) for each in dataclasses.fields(whole)] if isinstance(whole, Node) else whole
        return [each for each in values if isinstance(each, Node) or type(each) is tuple]

    return (each for each in postorder(tuple(roots), parts) if isinstance(each, Node))

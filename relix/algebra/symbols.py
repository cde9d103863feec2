"""Symbols: the things that names are bound to. Strings keep their `${NAME}` placeholders, which are filled when a query
runs.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from relix.algebra.heading import Heading
from relix.algebra.node import Node, node
from relix.algebra.types import TIMESTAMP, TIMESTAMPTZ, Type
from relix.algebra.values import Value


@dataclass(frozen=True)
class SettingCall:
    """A word in a declaration, perhaps with parts in brackets: `GET`, `apikey(query("k"), "v")`."""

    word: str
    parts: tuple[str | SettingCall | SettingMap, ...] = ()


@dataclass(frozen=True)
class SettingMap:
    """A block in a declaration: its keys, each with a value and perhaps a default."""

    entries: tuple[tuple[str, str | SettingCall, int | None], ...]


Setting = str | bool | int | tuple[str, ...] | SettingCall | SettingMap
Options = tuple[tuple[str, Setting], ...]
# The kinds of connection whose tables are files.
FILE_KINDS = ("csv", "log", "clf", "gedcom")
# The kind of connection whose table comes from a program's function.
FUNCTION_KIND = "python"
# The formats whose numbers have stored types, and so may be floating point.
TYPED_FORMATS = ("parquet", "excel", "delta", "iceberg")


@dataclass(frozen=True)
class Statistics:
    """Table statistics, known without reading it. Column names are as in its heading; unknown is absent or None."""

    row_count: int | None = None
    keys: tuple[tuple[str, ...], ...] = ()
    distinct_counts: Mapping[str, int] = field(default_factory=dict)
    null_counts: Mapping[str, int] = field(default_factory=dict)
    # From a snapshot: the table may have lost its keys since.
    is_captured: bool = field(default=False, compare=False)

    @property
    def certain_keys(self) -> tuple[tuple[str, ...], ...]:
        """The keys that an answer may depend on."""
        return () if self.is_captured else self.keys


@node
class Symbol(Node):
    is_symbol: ClassVar[bool] = True

    name: str


@node
class Connection(Symbol):
    kind: str  # in lower case; `database` is `jdbc`
    options: Options = field(repr=False)
    base_dir: str
    # A program's function that gives the connection's one table. It is freed with the last tree that names it.
    rows: Callable[[], object] | None = field(default=None, compare=False, repr=False, kw_only=True)


@node
class RelationSymbol(Symbol):
    pass


@node
class Table(RelationSymbol):
    """A relation with rows of its own. The columns of `heading` have no origins yet."""

    heading: Heading
    statistics: Statistics = field(default=Statistics(), compare=False, repr=False, kw_only=True)


@node
class InlineTable(Table):
    rows: tuple[tuple[Value, ...], ...] = field(repr=False)


@node
class RelationParameter(Table):
    """A parameter in the body of a `def`: the relation that a call gives at this `place` among its arguments."""

    place: int


@node
class SystemTable(Table):
    """A `relix.*` relation. `rows` is asked on each run."""

    rows: Callable[[], Sequence[Sequence[Value]]] = field(repr=False)


@node
class InMemoryTable(Table):
    """A table in memory, which a program gave or a run left."""

    rows: Any = field(repr=False)


@node
class FileTable(Table):
    format: str  # a kind of source that has a path; http; or the kind of its connection
    path: str = field(repr=False)
    base_dir: str
    options: Options = field(default=(), repr=False)
    declared: bool = True  # False if the heading was read from the file
    connection: Connection | None = None  # with one, `path` is the table's name there
    # In a plan whose heading has text in the place of what is to be parsed: the heading before that.
    as_declared: Heading | None = field(default=None, repr=False, kw_only=True)
    text_columns: tuple[tuple[str, str], ...] = field(default=(), repr=False, kw_only=True)  # as a ConnectionTable's


@node
class GeneratorTable(Table):
    generator: str  # Range, Naturals or Primes
    arguments: Options = field(default=(), repr=False)

    @property
    def unbounded(self) -> bool:
        return self.generator != "Range"


@node
class ConnectionTable(Table):
    connection: Connection
    table: str = field(repr=False)
    declared: bool = True  # False if the heading came from the catalog or a snapshot
    is_query: bool = False  # `table` is raw SQL
    # In a plan: the columns of the heading that are another column's source text, each with that column's name.
    text_columns: tuple[tuple[str, str], ...] = field(default=(), repr=False, kw_only=True)


@node
class SparkFile(ConnectionTable):
    """Parquet that the session's Spark reads. `table` is its path."""

    base_dir: str = ""
    ordered: bool = True  # a folder's rows are not
    filename: str | None = None  # the column for each row's file


def _never(constants: Sequence[Value]) -> bool:
    return False


@dataclass(frozen=True, eq=False)
class Function:
    """A built-in scalar function: one entry of the table in `relix.lowering.functions`."""

    name: str
    category: str
    # One signature for each number of arguments. A parameter lists the types it takes; none listed means any.
    signatures: tuple[tuple[tuple[Type, ...], ...], ...]
    # A function here is given the arguments' types, None standing for a literal NULL.
    returns: Type | Callable[[Sequence[Type | None]], Type]
    lower: Callable[..., Any]
    variadic: bool = False  # the last parameter repeats
    repeatable: bool = True
    idempotent: bool = False
    can_fail: bool = False  # on some value of the right type
    takes_null: bool = False  # it sees NULLs and mixed values itself; otherwise NULL in gives NULL out
    takes_untyped: bool = False  # it may be pushed over a column whose values only get their type once they are here
    # Whether it cannot fail after all, on any text, given these constants for its other arguments.
    is_safe_with: Callable[[Sequence[Value]], bool] = _never

    @property
    def arity(self) -> tuple[int, int | None]:
        """The fewest arguments, and the most if there is a limit."""
        return len(self.signatures[0]), None if self.variadic else len(self.signatures[-1])

    def reads_clock(self, takes: tuple[Type, ...]) -> bool:
        """Whether a parameter takes a TIMESTAMPTZ as its clock reading. A resulting TIMESTAMP gets its offset back."""
        return TIMESTAMP in takes and TIMESTAMPTZ not in takes and self.category != "python"

    def signature(self, count: int) -> tuple[tuple[Type, ...], ...] | None:
        last = self.signatures[-1]
        if self.variadic and count > len(last):
            return last + last[-1:] * (count - len(last))
        return next((each for each in self.signatures if len(each) == count), None)

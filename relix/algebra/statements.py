"""The statements of a script, as written. Analysis turns the declarations among them into symbols."""

from __future__ import annotations

from dataclasses import field

from relix.algebra.http_tables import HttpColumn
from relix.algebra.node import Node, node
from relix.algebra.relations import Rel
from relix.algebra.scalars import Scalar
from relix.algebra.symbols import Options, Table
from relix.algebra.types import Type


@node
class Field(Node):
    """A column of a declared heading, or a parameter of a `def`."""

    name: str
    type: Type
    http: HttpColumn | None = field(default=None, repr=False)


@node
class RelationField(Node):
    """A parameter of a `def` that takes a relation with these columns."""

    name: str
    columns: tuple[Field, ...]


@node
class RelationshipEnd(Node):
    """One end of a relationship: `fewest` to `most` of its rows match one row of the other end."""

    relation: tuple[str, ...]
    columns: tuple[str, ...]
    fewest: int = 0
    most: int | None = None


@node
class Reference(Node):
    """An entry of `references`: the declaring relation's `columns` point at `target`."""

    columns: tuple[str, ...]
    target: RelationshipEnd


@node
class Statement(Node):
    pass


@node
class Namespace(Statement):
    name: str


@node
class Env(Statement):
    path: str | None = None
    profile: str | None = None


@node
class Import(Statement):
    """`kind` is source, relation or function, where the statement asks for that check."""

    path: str
    names: tuple[str, ...] = ()
    kind: str | None = None


@node
class Relate(Statement):
    name: str
    source: RelationshipEnd
    target: RelationshipEnd
    reverse: str | None = None
    symmetric: bool = False


@node
class Query(Statement):
    """`label` is N in `query N;`, whose body is that name."""

    body: Rel
    label: str | None = None


@node
class Declaration(Statement):
    name: str
    private: bool = field(default=False, kw_only=True)


@node
class ViewDeclaration(Declaration):
    body: Rel
    has_braces: bool = field(default=True, compare=False, repr=False)


@node
class TableDeclaration(Declaration):
    """An inline table. `form` is markdown or csv; the cells are still text."""

    form: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...] = field(repr=False)
    schema: tuple[Field, ...] | None = None
    references: tuple[Reference, ...] = ()


@node
class SourceDeclaration(Declaration):
    """`kind` is csv, parquet, json, http, generator or database; or binding, for a table of `connection`."""

    kind: str
    path: str | None = field(default=None, repr=False)
    options: Options = field(default=(), repr=False)
    schema: tuple[Field, ...] | None = None
    references: tuple[Reference, ...] = ()
    connection: str | None = None


@node
class GivenTable(Declaration):
    """A table whose rows come from the program. No text declares one."""

    table: Table = field(repr=False)


@node
class ConnectionDeclaration(Declaration):
    kind: str  # in lower case; `database` is `jdbc`
    options: Options = field(repr=False)


@node
class FunctionDeclaration(Declaration):
    """A `def`. `returns` is None for a table function."""

    parameters: tuple[Field | RelationField, ...]
    returns: Type | None
    body: Scalar | Rel

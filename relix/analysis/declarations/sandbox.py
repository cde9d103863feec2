"""The sandbox's rules for text that is not trusted: the statements that it may hold, and the names that it may use."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from relix.algebra import statements as st
from relix.algebra.symbols import FILE_KINDS, Connection, Table
from relix.analysis.declarations.namespaces import Entry, Key
from relix.errors import AnalysisError, Span, did_you_mean
from relix.syntax.secrets import without_secrets

# These reach nothing outside the session. Any other kind of statement is refused. No text can spell a GivenTable.
ALLOWED_STATEMENTS = (
    *(st.Query, st.ViewDeclaration, st.FunctionDeclaration, st.TableDeclaration),
    *(st.Namespace, st.Relate, st.GivenTable),
)
MAX_QUERIES = 20

_REFUSALS: dict[type, str] = {
    st.SourceDeclaration: "declaring a source",
    st.ConnectionDeclaration: "declaring a connection",
    st.Import: "import",
    st.Env: "env",
}


def refusal(what: str, span: Span | None = None, hint: str | None = None) -> AnalysisError:
    return AnalysisError(f"the sandbox does not allow {what}", span, hint)


@dataclass(frozen=True)
class Policy:
    """What a sandbox's declarations expose. Names are in lower case."""

    declared: frozenset[Key]
    private_relations: frozenset[str]
    # A connection that is private, or that a declaration reads, is only there for the declarations.
    closed_connections: frozenset[str]
    # Text may say these again, to no effect. None holds a secret, which could otherwise be guessed.
    repeatable: frozenset[st.Statement]

    @classmethod
    def of(cls, entries: Iterable[Entry], used: Iterable[Key], statements: Iterable[st.Statement]) -> Policy:
        """`used` are the names that the declarations look up."""
        entries = list(entries)
        declared, private = {each.key for each in entries}, {each.key for each in entries if each.declaration.private}
        public = (each for each in statements if not (isinstance(each, st.Declaration) and each.private))
        return cls(
            frozenset(declared),
            frozenset(name for kind, name in private if kind == "relation"),
            frozenset(name for kind, name in private | declared.intersection(used) if kind == "connection"),
            frozenset(each for each in public if not isinstance(each, st.Namespace) and without_secrets(each) == each),
        )

    def admits(self, statement: st.Statement) -> bool:
        """Whether a statement is to be analysed, and is no mere repeat. It raises if the statement is refused."""
        if statement in self.repeatable:
            return False
        if type(statement) not in ALLOWED_STATEMENTS:
            what = _REFUSALS.get(type(statement), "this statement")
            raise refusal(what, statement.span, "relix.relations lists what can be read")
        return True

    def refusal_of_name(self, entry: Entry, replaced: Iterable[Entry]) -> AnalysisError | None:
        """The error for a declaration under a name of the sandbox's, or for text in the place of the program's rows."""
        own = entry.declaration
        is_given = any(isinstance(each.declaration, st.GivenTable) for each in replaced)
        if entry.key in self.declared or (is_given and not isinstance(own, st.GivenTable)):
            return refusal(f"declaring '{own.name}' again", own.span, "choose another name")
        return None

    def check_connection(self, name: str) -> None:
        if name.lower() in self.closed_connections:
            hint = "only its declared sources and views can be read, which relix.relations lists"
            raise refusal(f"naming the tables of the connection '{name}'", hint=hint)

    def check_table(self, connection: Connection, table: str, listed: Callable[[], Iterable[str]]) -> None:
        """Refuses `connection.table` unless an open connection lists it, which none does with its system tables."""
        self.check_connection(connection.name)
        if "${" in table:
            raise refusal("a ${NAME} placeholder in a table's name")
        # A connection to files has no list, and reads nothing outside its own path.
        if connection.kind not in FILE_KINDS and table.lower() not in map(str.lower, names := list(listed())):
            what = f"'{table}', which is not among the tables of the connection '{connection.name}'"
            raise refusal(what, hint=did_you_mean(table, names))

    @property
    def hides_tables(self) -> bool:
        return bool(self.private_relations or self.closed_connections)

    def hides(self, table: Table) -> bool:
        """Whether a table can only be read through the declared views."""
        name = table.name.lower()
        return name in self.private_relations or any(name.startswith(f"{each}.") for each in self.closed_connections)

    def exposes(self, entry: Entry) -> bool:
        """Whether sandboxed text can use a declaration."""
        kind, name = entry.key
        is_closed = kind == "connection" and name in self.closed_connections
        return entry.scope.sandboxed or not (entry.declaration.private or is_closed)

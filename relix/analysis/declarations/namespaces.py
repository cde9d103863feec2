"""The symbol table: maps names to declarations, with replacement, namespaces and privacy."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from relix.algebra.statements import ConnectionDeclaration, Declaration, FunctionDeclaration
from relix.errors import AnalysisError, Span

DEFAULT_NAMESPACE = "default"

# Relations, functions and connections each have their own names. A key is one of those words and a name in lower case.
Key = tuple[str, str]


@dataclass(frozen=True)
class Scope:
    """The file and namespace of a statement. All text that came from no file counts as one file."""

    file: Path | None = None
    namespace: str = DEFAULT_NAMESPACE
    base_dir: Path = Path()
    # Whether it came after a sandbox's declarations, which never see it and whose private names it never sees.
    sandboxed: bool = False


@dataclass(frozen=True, eq=False)
class Entry:
    declaration: Declaration
    scope: Scope

    @property
    def key(self) -> Key:
        kinds = {FunctionDeclaration: "function", ConnectionDeclaration: "connection"}
        return kinds.get(type(self.declaration), "relation"), self.declaration.name.lower()

    @property
    def keys(self) -> tuple[Key, Key]:
        """The entry's bare name and its namespace-qualified name."""
        kind, name = self.key
        return (kind, name), (kind, f"{self.scope.namespace.lower()}.{name}")

    @property
    def arity(self) -> int | None:
        return len(self.declaration.parameters) if isinstance(self.declaration, FunctionDeclaration) else None

    def replaces(self, other: Entry) -> bool:
        """Whether this entry replaces an earlier one with the same key."""
        if self.arity != other.arity:
            return False
        if self.declaration.private or other.declaration.private:
            return self.scope.file == other.scope.file
        return self.key[0] == "connection" or self.scope.namespace.lower() == other.scope.namespace.lower()


@dataclass
class SymbolTable:
    """The declarations in force."""

    _entries: dict[Key, tuple[Entry, ...]] = field(default_factory=dict)

    def copy(self) -> SymbolTable:
        return SymbolTable(dict(self._entries))

    def __iter__(self) -> Iterator[Entry]:
        return (entry for entries in self._entries.values() for entry in entries)

    def replaced_by(self, entry: Entry) -> list[Entry]:
        return [each for each in self._entries.get(entry.key, ()) if entry.replaces(each)]

    def add(self, entry: Entry) -> None:
        kept = (each for each in self._entries.get(entry.key, ()) if not entry.replaces(each))
        self._entries[entry.key] = (*kept, entry)

    def remove(self, key: Key) -> tuple[Entry, ...]:
        return self._entries.pop(key, ())

    def find(self, kind: str, parts: tuple[str, ...], scope: Scope, span: Span | None) -> list[Entry]:
        """Looks up `Name` or `namespace.Name` from `scope`: nothing, one entry, or a function's overloads."""
        named = self._entries.get((kind, parts[-1].lower()), ())
        if len(parts) > 1:
            named = tuple(each for each in named if [each.scope.namespace.lower()] == [p.lower() for p in parts[:-1]])
        visible = [each for each in named if _is_visible(each, scope)]
        if len(visible) < 2:
            return visible
        for namespace in (scope.namespace, DEFAULT_NAMESPACE):
            if chosen := [each for each in visible if each.scope.namespace.lower() == namespace.lower()]:
                # Among overloads the first that fits is taken, and a file's private one hides another's.
                return sorted(chosen, key=lambda each: not each.declaration.private)
        if len({each.scope.namespace.lower() for each in visible}) > 1:
            choices = " or ".join(dict.fromkeys(f"{each.scope.namespace}.{each.declaration.name}" for each in visible))
            raise AnalysisError(f"several namespaces have a {kind} '{parts[-1]}'", span, f"write {choices}")
        return visible

    def hidden(self, kind: str, name: str, scope: Scope) -> Entry | None:
        """Another file's private declaration of this name."""
        return next(
            (each for each in self._entries.get((kind, name.lower()), ()) if not _is_visible(each, scope)), None
        )

    def names(self, kind: str, scope: Scope) -> list[str]:
        return [each.declaration.name for each in self if each.key[0] == kind and _is_visible(each, scope)]


def _is_visible(entry: Entry, scope: Scope) -> bool:
    if entry.scope.sandboxed != scope.sandboxed:
        return scope.sandboxed and not entry.declaration.private
    return not entry.declaration.private or entry.scope.file == scope.file

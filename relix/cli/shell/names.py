"""The names that a session knows, for `:tables` and for completion."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import relix
from relix.algebra.relations import Name
from relix.algebra.statements import Declaration
from relix.analysis.introspection.system_rows import connections, heading_of_symbol
from relix.analysis.labels import kind_of

_KINDS = {"SRC": "source", "INL": "inline table", "QR": "view", "DB": "source"}


class Names:
    """What a connection has answered is kept until `forget`, so that a key press seldom waits for a server."""

    def __init__(self, session: relix.Session) -> None:
        self._session = session
        self._tables: dict[str, list[str]] = {}

    def forget(self) -> None:
        self._tables.clear()

    def relations(self) -> list[tuple[str, str, Sequence[str]]]:
        """Each declared relation's name, kind and columns."""
        declared = {each.name.lower() for each in self._session.statements() if isinstance(each, Declaration)}
        symbols = (symbol for symbol, _ in self._session.model()._system.subject.relations())
        return [
            (each.name, _KINDS.get(kind_of(each), "relation"), heading_of_symbol(each).names)
            for each in symbols
            if "." not in each.name or each.name.lower() in declared
        ]

    def is_known(self, name: str) -> bool:
        return name.lower() in (each.lower() for each, _, _ in self.relations())

    def connections(self) -> list[str]:
        return [str(name) for name, _ in connections(self._session.model()._system.subject)]

    def system_relations(self) -> list[str]:
        """The names after `relix.`."""
        return [each.name.partition(".")[2] for each in self._session.model()._system.symbols()]

    def functions(self) -> list[str]:
        subject = self._session.model()._system.subject
        return [*(each.name for each in subject.definitions()), *(each.name for each in subject.functions.values())]

    def tables(self, connection: str) -> list[str]:
        if connection.lower() not in self._tables:
            self._tables[connection.lower()] = []  # a server that fails is not asked at every key
            self._tables[connection.lower()] = self._session.tables(connection)
        return self._tables[connection.lower()]

    def columns(self, parts: Sequence[str]) -> Sequence[str]:
        """The columns of the relation of that name, if there is one."""
        with suppress(relix.RelixError):
            return self._session.relation(Name(tuple(parts))).schema().names
        return ()

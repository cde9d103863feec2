"""Table lookup helpers that the SQL connectors' catalogs share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from relix_federation.core.errors import UnknownTable


def unknown_table(name: str, tables: Sequence[str]) -> UnknownTable:
    by_folded_name = {table.lower(): table for table in tables}
    close = get_close_matches(name.lower(), by_folded_name, n=1)
    hint = f"; did you mean '{by_folded_name[close[0]]}'?" if close else ""
    return UnknownTable(f"there is no table or view '{name}'{hint}")


def candidate_paths(written: str) -> Iterator[tuple[str | None, str]]:
    """Each schema and table that a name may mean, the likeliest first. Either part may hold a dot."""
    for name in dict.fromkeys((written, written.upper(), written.lower())):
        yield None, name
        yield from ((name[:i], name[i + 1 :]) for i, each in enumerate(name) if each == "." and i)

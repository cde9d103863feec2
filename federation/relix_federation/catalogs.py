"""What the SQL connectors' catalogs share."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches

from relix_federation.errors import UnknownTable


def unknown_table(name: str, tables: Sequence[str]) -> UnknownTable:
    by_folded_name = {table.lower(): table for table in tables}
    close = get_close_matches(name.lower(), by_folded_name, n=1)
    hint = f"; did you mean '{by_folded_name[close[0]]}'?" if close else ""
    return UnknownTable(f"there is no table or view '{name}'{hint}")

"""The sources of a query, under the names that it gives them."""

from __future__ import annotations

from itertools import count

from relix.algebra.node import postorder
from relix.algebra.relations import Name, Rel
from relix.analysis.schema.properties import reads
from relix.provenance.facts import source_name


def name_sources(root: Rel) -> dict[str, Name]:
    """Each table once, under its first spelling. One whose name another has, as in an imported file, gets `#2`."""
    found: dict[str, Name] = {}
    for table in postorder(root, reads):
        name = source_name(table)
        if name and isinstance(table, Name) and all(table.symbol != each.symbol for each in found.values()):
            candidates = (f"{name}#{number}" if number > 1 else name for number in count(1))
            found[next(each for each in candidates if each not in found)] = table
    return found

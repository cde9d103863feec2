"""Runs a small step at once, so that the relations of all the sources can have its keys as constants."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache

from relix.algebra.loop_scopes import free_loop_refs
from relix.algebra.relations import Item, Limit, Project, Rel
from relix.algebra.scalars import Ref, constant
from relix.algebra.types import BINARY, BOOLEAN, DATE, NUMBER, STRING, TIMESTAMP
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import is_repeatable
from relix.analysis.schema.scalar_types import type_of
from relix.provenance.arguments import free_arguments
from relix.provenance.columns import Reader
from relix.provenance.facts import require_repeatable
from relix.provenance.selection import Known

# The values that a literal spells exactly. A float is none of them.
_TYPES = (NUMBER, STRING, BOOLEAN, DATE, TIMESTAMP, BINARY)
_VALUES = (int, Decimal, str, bool, date, datetime, bytes, type(None))


def fetch_constants(relation: Rel, columns: Sequence[Ref], most: int, reader: Reader) -> Known | None:
    """These columns of a relation. None if it has more than `most` rows, or if constants cannot stand for it."""
    heading = heading_of(relation)
    if heading.open or not columns or any(type_of(ref, heading) not in _TYPES for ref in columns):
        return None
    if free_arguments(relation) or free_loop_refs(relation) or not is_repeatable(require_repeatable(relation)):
        return None
    found = reader.rows(Limit(Project(relation, tuple(map(Item, columns))), most + 1))
    if len(found) > most or not all(type(value) in _VALUES for row in found for value in row):
        return None
    names = [ref.parts[0] for ref in columns]
    spell = {name: cache(constant) for name in names}
    rows = [{name: spell[name](value) for name, value in zip(names, row, strict=True)} for row in found]
    return Known(rows, {name: name for name in names})

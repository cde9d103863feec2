"""The query of a sync: the added, changed and removed rows of a relation against a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from relix.algebra.heading import Column, Heading
from relix.algebra.node import postorder
from relix.algebra.operators.diffs import DifferingRows
from relix.algebra.relations import Item, Join, JoinKind, Name, Project, Rel, Select
from relix.algebra.scalars import Compare, IsNull, Literal, Not, Or, Ref, Scalar, conjunction
from relix.algebra.symbols import ConnectionTable
from relix.algebra.types import ANY, DATE, DURATION, STRING, TIME, TIMESTAMP, Type
from relix.analysis.carried_columns import trace_carried
from relix.analysis.model import Model
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import check_comparable
from relix.api.builders import arguments as given
from relix.api.writing.table_write import key_position
from relix.errors import AnalysisError
from relix.execution.catalog.session_catalog import SessionCatalog
from relix.lowering.functions.diffs import RAISE
from relix.planning.diffs import call, compare_by_key, kind_of_change, show_key
from relix.planning.source_text import with_source_text
from relix_dialects.stored import INFERRED

# The first column of the query.
KIND_OF_CHANGE = "$change"


@dataclass(frozen=True)
class SyncQuery:
    model: Model
    catalog: SessionCatalog
    keys: Sequence[str]
    where: given.Value | None

    def confine(self, source: Rel) -> Rel:
        """The rows for a table that does not exist yet."""
        return source if self.where is None else self._select(source, given.scalar(self.where, heading_of(source)))

    def build(self, source: Rel, table: Name) -> tuple[Rel, Rel]:
        """The changes, and the rows of the table that `where` leaves to the sync."""
        if heading_of(source).open:
            raise AnalysisError(
                "a sync needs a fixed heading, but this relation is schema-on-read",
                hint="choose its columns with project first",
            )
        names = heading_of(source).names
        keys = [names[key_position(key, heading_of(source))] for key in self.keys]
        source = self._as_written(source, heading_of(table))
        where = (
            None
            if self.where is None
            else given.scalar(self.where, heading_of(table if not heading_of(table).open else source))
        )
        mentioned = [each.parts[0] for each in postorder(where) if isinstance(each, Ref)] if where else []
        whole = _read_as(table, heading_of(source), mentioned)
        within = self._select(whole, where) if where else whole
        if where and None not in map(heading_of(source).position, mentioned):
            source = self._select(source, where)
        present = heading_of(whole)
        old = Project(
            within, tuple(Item(Literal(None) if present.position(n) is None else Ref((n,)), n) for n in names)
        )
        rows = compare_by_key(old, source, names, keys, ("the table", "the relation"))
        values: dict[str, Scalar] = {each.name: each.new for each in rows.values}
        values |= {each.name: call("coalesce", each.new, each.old) for each in rows.keys}
        checked = _refuse_keys_outside(rows, whole, within) if isinstance(within, Select) else rows
        items = (Item(kind_of_change(rows), KIND_OF_CHANGE), *(Item(values[name], name) for name in names))
        return Project(checked, items), within

    def _select(self, relation: Rel, where: Scalar) -> Rel:
        return self.model.bind(Select(relation, where))

    def _as_written(self, source: Rel, table: Heading) -> Rel:
        """A text column takes a file's own text, whatever was inferred; a timestamp column a date's midnight."""
        types = {
            each.name: table.columns[at].type
            for each in heading_of(source).columns
            if (at := table.position(each.name)) is not None
        }
        carried = trace_carried(source, self.catalog.stored_types)
        columns = heading_of(source).columns
        texts = [
            c.name
            for c in columns
            if c.type is not STRING and types.get(c.name) is STRING and carried.get(c.name) == INFERRED
        ]
        source, _ = with_source_text(source, texts)
        dates = {c.name for c in columns if c.type is DATE and types.get(c.name) is TIMESTAMP}
        items = (
            Item(call("to_timestamp", Ref((c.name,))) if c.name in dates else Ref((c.name,)), c.name) for c in columns
        )
        return Project(source, tuple(items)) if dates else source


def _read_as(table: Name, source: Heading, mentioned: Sequence[str]) -> Rel:
    """The table, with the relation's type declared for each column that could not be compared with it otherwise."""
    symbol = table.symbol
    assert isinstance(symbol, ConnectionTable)
    if symbol.heading.open:
        # A document has no other way to hold these.
        columns = [Column(c.name, c.type if c.type in (DATE, TIME, DURATION) else ANY) for c in source.columns]
        columns += (Column(name, ANY) for name in dict.fromkeys(mentioned) if source.position(name) is None)
    else:
        columns = [
            each
            if (at := source.position(each.name)) is None or _are_comparable(each.type, source.columns[at].type)
            else Column(each.name, source.columns[at].type)
            for each in symbol.heading.columns
        ]
        if tuple(columns) == symbol.heading.columns:
            return table
    return table.replace(symbol=symbol.replace(heading=Heading(tuple(columns)), declared=True))


def _are_comparable(stored: Type, given: Type) -> bool:
    try:
        check_comparable(stored, "=", given, None)
    except AnalysisError:
        return False
    return stored is not STRING or given in (STRING, ANY)


def _refuse_keys_outside(rows: DifferingRows, whole: Rel, within: Select) -> Rel:
    """Writing such a key would change a row that `where` does not leave to the sync."""
    is_outside = Or((Not(within.where), IsNull(within.where)))
    outside = [Ref((f"outside.{each.name}",)) for each in rows.keys]
    items = tuple(Item(Ref((each.name,)), ref.parts[0]) for each, ref in zip(rows.keys, outside, strict=True))
    condition = conjunction([Compare(each.new, "=", ref) for each, ref in zip(rows.keys, outside, strict=True)])
    joined = Join(rows, Project(Select(whole, is_outside), items), JoinKind.LEFT_OUTER, condition)
    refusal = call(
        RAISE,
        Literal("the table has the key "),
        *show_key(rows, outside),
        Literal(" in a row that `where` leaves out, so the sync cannot write it; widen `where`"),
    )
    return Select(joined, Or((IsNull(outside[0]), Compare(refusal, "=", Literal(True)))))

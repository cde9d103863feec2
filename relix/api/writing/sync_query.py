"""The query of a sync: the added, changed and removed rows of a relation against a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from relix.algebra.heading import Column, Heading
from relix.algebra.node import Node, children_of, postorder, transform
from relix.algebra.operators.diffs import DifferingRows
from relix.algebra.relations import Item, Join, JoinKind, Name, Project, Rel, Select
from relix.algebra.scalars import Compare, IsNull, Literal, Not, Or, Ref, Scalar, conjunction, conjuncts
from relix.algebra.symbols import ConnectionTable
from relix.algebra.types import ANY, DATE, DURATION, TIME, Type
from relix.analysis.model import Model
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import check_comparable
from relix.api.writing.sync_values import convert_as_written
from relix.api.writing.table_write import Where, key_position
from relix.errors import AnalysisError
from relix.execution.catalog.session_catalog import SessionCatalog
from relix.planning.diffs import compare_by_key, kind_of_change, refuse_unless_null, show_key
from relix.planning.plan.calls import built_in

# The first column of the query.
KIND_OF_CHANGE = "$change"


@dataclass(frozen=True)
class SyncQuery:
    model: Model
    catalog: SessionCatalog
    keys: Sequence[str]
    where: Where | None

    def confine(self, source: Rel) -> Rel:
        """The rows for a table that does not exist yet."""
        return source if self.where is None else self._select(source, self.where(heading_of(source)))

    def build(self, source: Rel, table: Name) -> tuple[Rel, Rel]:
        """The changes, and the rows of the table that `where` leaves to the sync."""
        if heading_of(source).open:
            raise AnalysisError(
                "a sync needs a fixed heading, but this relation is schema-on-read",
                hint="choose its columns with project first",
            )
        names = heading_of(source).names
        keys = [names[key_position(key, heading_of(source))] for key in self.keys]
        source = convert_as_written(source, table, keys, self.catalog)
        where = None if self.where is None else self._read_where(self.where, table, source)
        whole = _read_as(table, heading_of(source), _columns_in(where) if where else [])
        within = self._select(whole, where) if where else whole
        if tests := [each for each in conjuncts(where) if _applies_to(each, source)] if where else []:
            source = self._select(source, conjunction(tests))
        present = heading_of(whole)
        old = Project(
            within, tuple(Item(Literal(None) if present.position(n) is None else Ref((n,)), n) for n in names)
        )
        rows = compare_by_key(old, source, names, keys, ("the table", "the relation"))
        values: dict[str, Scalar] = {each.name: each.new for each in rows.values}
        values |= {each.name: built_in("coalesce", each.new, each.old) for each in rows.keys}
        checked = _refuse_keys_outside(rows, whole, within) if isinstance(within, Select) else rows
        items = (Item(kind_of_change(rows), KIND_OF_CHANGE), *(Item(values[name], name) for name in names))
        return Project(checked, items), within

    def _select(self, relation: Rel, where: Scalar) -> Rel:
        return self.model.bind(Select(relation, where))

    def _read_where(self, where: Where, table: Name, source: Rel) -> Scalar:
        """Without the table's name before its columns, so that it means the same of the relation."""
        heading, prefix = heading_of(table), [each.lower() for each in table.parts]

        def unqualify(node: Node) -> Node:
            if isinstance(node, Ref) and [each.lower() for each in node.parts[:-1][: len(prefix)]] == prefix:
                return node.replace(parts=node.parts[len(prefix) :])
            return node

        return transform(where(heading_of(source) if heading.open else heading), unqualify, _operands)


def _operands(node: Node) -> list[Node]:
    """A subquery's columns are its own."""
    return [each for each in children_of(node) if not isinstance(each, Rel)]


def _columns_in(test: Node) -> list[str]:
    return [each.parts[0] for each in postorder(test, _operands) if isinstance(each, Ref)]


def _applies_to(test: Scalar, relation: Rel) -> bool:
    return None not in map(heading_of(relation).position, _columns_in(test))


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
    return True


def _refuse_keys_outside(rows: DifferingRows, whole: Rel, within: Select) -> Rel:
    """Writing such a key would change a row that `where` does not leave to the sync."""
    is_outside = Or((Not(within.where), IsNull(within.where)))
    outside = [Ref((f"outside.{each.name}",)) for each in rows.keys]
    items = tuple(Item(Ref((each.name,)), ref.parts[0]) for each, ref in zip(rows.keys, outside, strict=True))
    condition = conjunction([Compare(each.new, "=", ref) for each, ref in zip(rows.keys, outside, strict=True)])
    joined = Join(rows, Project(Select(whole, is_outside), items), JoinKind.LEFT_OUTER, condition)
    return refuse_unless_null(
        joined,
        outside[0],
        Literal("the table has the key "),
        *show_key(rows, outside),
        Literal(" in a row that `where` leaves out, so the sync cannot write it; widen `where`"),
    )

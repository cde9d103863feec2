"""The columns of one write's table: those that it has, and those that it lacks or that are too narrow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pyarrow as pa

from relix.algebra.heading import Column, Heading
from relix.algebra.types import ANY
from relix.errors import did_you_mean
from relix_dialects.stored import INFERRED, StoredTable, StoredType
from relix_dialects.types import ValueType
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.evolution import ColumnFit
from relix_federation.core.writing.target_columns import TargetColumn
from relix_federation.core.writing.writer import Mode, Writer


class TableColumns:
    def __init__(self, writer: Writer, stored: StoredTable | None, mode: Mode, keys: Iterable[str]) -> None:
        self._writer, self._is_new = writer, stored is None
        self._existing = writer.target_columns(stored, mode) if stored else ()
        self._heading = Heading(tuple(Column(each.name, ANY) for each in self._existing))
        self._stored_types = {each.name: each.stored_type for each in stored.columns or ()} if stored else {}
        self._keys = {key.lower() for key in keys}
        self._fits: dict[int, ColumnFit] = {}
        self._targets: list[TargetColumn] = []
        self._empty: set[int] = set()
        self.added: list[TargetColumn] = []

    def find(self, name: str) -> TargetColumn | None:
        position = self._heading.position(name)
        return None if position is None else self._existing[position]

    def target_for(self, name: str, own: ValueType, carried: StoredType | None = None) -> TargetColumn:
        """The table's column for a result's, or else the one to make."""
        carried = None if carried and carried.backend == INFERRED.backend else carried
        target = self.find(name) or self._writer.new_column(name, own, name.lower() in self._keys, carried)
        return target.for_source_text(carried) if carried and carried.is_text else target.for_type(own)

    def choose(self, targets: Sequence[TargetColumn], sources: Sequence[StoredType | None]) -> None:
        """Sets the columns that the load has, and the stored types that their values come from."""
        if len({target.name for target in targets}) < len(targets) or not targets:
            raise SourceError("each column needs a column of the table to itself" if targets else "it has no columns")
        self.added = [] if self._is_new else [each for each in targets if not self.find(each.name)]
        self._targets = list(targets)
        self._empty = {i for i, each in enumerate(targets) if each in self.added and sources[i] == INFERRED}
        self._fits = {
            position: ColumnFit(target, stored, source)
            for position, (target, source) in enumerate(zip(targets, sources, strict=True))
            if (stored := self._stored_types.get(target.name))
            and not target.is_generated
            and self._writer.can_widen(target, stored)
        }

    def measure(self, columns: Sequence[pa.Array]) -> None:
        self._empty = {each for each in self._empty if columns[each].null_count == len(columns[each])}
        for values, target in zip(columns, self._targets, strict=True):
            target.refuse_values_of_another_kind(values)
        for position, fit in self._fits.items():
            fit.add(columns[position])

    def put_off_empty_columns(self) -> list[int]:
        """Leaves out a file's new columns that have no value to tell their types. Gives the positions of the rest."""
        self.added = [each for each in self.added if self._targets.index(each) not in self._empty]
        return [each for each in range(len(self._targets)) if each not in self._empty]

    def widened(self) -> dict[int, tuple[TargetColumn, TargetColumn]]:
        """By position, each column that is too narrow for the values so far, and the one to take its place."""
        found = {}
        for position, fit in self._fits.items():
            if wider := fit.wider_type():
                new = self._writer.new_column(fit.column.name, wider[0], False, wider[1])
                found[position] = fit.column, fit.column.with_type_of(new.for_type(wider[0]))
        return found

    def describe_changes(self, add: str, widen: str) -> list[str]:
        """The added and the widened columns, each after its verb."""
        return [
            *(f"{add} column '{each.name}' as {_type_name(each)}" for each in self.added),
            *(
                f"{widen} column '{old.name}' from {_type_name(old)} to {_type_name(new)}"
                for old, new in self.widened().values()
            ),
        ]

    def refuse_changes(self, misfit: SourceError | None = None) -> None:
        """Raises if the table would have to change. `misfit` is the error of a value that it cannot hold."""
        widened = self.widened()
        if not self.added and not widened:
            return
        causes = [self._describe_missing(each.name) for each in self.added]
        causes += [str(misfit)] if misfit else [self._fits[each].describe_misfit() for each in widened]
        raise SourceError(
            f"{'; '.join(causes)}. evolve=True would {', and '.join(self.describe_changes('add', 'widen'))}"
        )

    def _describe_missing(self, name: str) -> str:
        hint = did_you_mean(name, self._heading.names)
        return f"the table has no column '{name}'" + (f" ({hint})" if hint else "")


def _type_name(column: TargetColumn) -> str:
    return column.native.partition(" COLLATE ")[0]

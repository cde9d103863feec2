"""The result of `Relation.provenance`: rows with their semiring annotations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from relix.algebra.events import UNTRACED, Event
from relix.algebra.heading import Heading
from relix.algebra.operators import in_engine
from relix.algebra.relations import Rel
from relix.analysis.schema.headings import heading_of
from relix.api.results.rows import Row, RowFactory
from relix.api.results.streams import python_rows
from relix.errors import AnalysisError, expect
from relix.execution.run import BATCH_ROWS, Batch
from relix.operators.provenance.values import Semiring

if TYPE_CHECKING:
    from relix.operators.provenance.semirings import Evaluation


class _Decoded(NamedTuple):
    """Stands for the evaluation in a pickled Provenance, whose batches hold positions among `annotations`."""

    zero: Any
    annotations: list[Any]

    def decode(self, positions: pa.Array) -> list[Any]:
        return [self.annotations[each] for each in positions.to_pylist()]


class Provenance:
    """The distinct rows of a relation in order of first appearance, each with its annotation in a semiring.

    Iterating gives `(row, annotation)` pairs. `schema` is the rows' heading and `semiring` the semiring's name.
    `notes` says at which operators tracing stopped short of the sources.
    """

    def __init__(self, batches: Sequence[Batch], declared: Heading, evaluation: Evaluation, notes: list[str]) -> None:
        """The batches end with the annotation and the position, and their rows are in no order."""
        self.schema = Heading(batches[0].heading.columns[:-2] if declared.open else declared.columns)
        self.semiring = evaluation.name
        self.notes = notes
        self._batches = batches
        self._evaluation = evaluation

    def __len__(self) -> int:
        return sum(batch.rows for batch in self._batches)

    def __iter__(self) -> Iterator[tuple[Row, Any]]:
        for batch in self._in_order():
            yield from zip(self._rows_of(batch), self._evaluation.decode(batch.columns[-2]), strict=True)

    def __repr__(self) -> str:
        notes = "".join(f"; {each}" for each in self.notes)
        return f"<Provenance {self.semiring}: {len(self)} row{'s' * (len(self) != 1)}{notes}>"

    def __getstate__(self) -> dict[str, object]:
        """A semiring's functions may not pickle, so the annotations travel as values."""
        annotations: list[Any] = []
        batches = []
        for batch in self._batches:
            numbers = pa.array(range(len(annotations), len(annotations) + batch.rows), pa.int64())
            annotations += self._evaluation.decode(batch.columns[-2])
            batches.append(replace(batch, columns=[*batch.columns[:-2], numbers, batch.columns[-1]]))
        kept = {name: value for name, value in vars(self).items() if name != "_by_row"}
        return kept | {"_batches": batches, "_evaluation": _Decoded(self._evaluation.zero, annotations)}

    def _in_order(self) -> Iterator[Batch]:
        first = self._batches[0]
        chunks = zip(*(batch.columns for batch in self._batches), strict=True)
        table = pa.table({str(index): pa.chunked_array(each) for index, each in enumerate(chunks)})
        for part in table.sort_by(table.column_names[-1]).to_batches(BATCH_ROWS):
            yield replace(first, columns=part.columns, rows=part.num_rows)

    def _rows_of(self, batch: Batch) -> Iterator[Row]:
        own = replace(batch, heading=self.schema, types=batch.types[:-2], columns=batch.columns[:-2])
        return python_rows(own, RowFactory(None, self.schema))

    def rows(self) -> list[Row]:
        """The rows alone."""
        return [row for batch in self._in_order() for row in self._rows_of(batch)]

    def annotation(self, row: Iterable[Any]) -> Any:
        """The annotation of a row, given as values in heading order or as a dict; zero if the row is absent."""
        return self._by_row.get(_key(self._values_of(row)), self._evaluation.zero)

    def _values_of(self, row: Iterable[Any]) -> list[Any]:
        names = self.schema.names
        if isinstance(row, Mapping):
            given = {self.schema.position(str(name)): value for name, value in row.items()}
            if given.keys() == set(range(len(names))):
                return [given[position] for position in range(len(names))]
        elif isinstance(row, tuple | list) and len(row) == len(names):
            return list(row)
        raise AnalysisError(f"expected a row with a value for each of ({', '.join(names)}), not {row!r}")

    @cached_property
    def _by_row(self) -> dict[object, Any]:
        return {_key(row): annotation for row, annotation in self}


def _key(value: Any) -> object:
    """A hash key that is equal for values that the language takes for the same: NaN is itself, and true is not 1."""
    match value:
        case bool():
            return bool, value
        case float():
            return Decimal(repr(value)) if value == value else (float, "NaN")
        case list() | tuple():
            return list, *map(_key, value)
        case dict():
            return frozenset((name, _key(part)) for name, part in value.items())
    return value


def provenance_of(
    tree: Rel,
    semiring: str | Semiring[Any],
    weight: str | None,
    run: Callable[..., Iterable[Batch]],
) -> Provenance:
    from relix.operators.provenance.semirings import evaluation_of

    expect(isinstance(weight, str | None), "the weight is a column's name", weight)
    evaluation = evaluation_of(semiring, weight)
    while True:
        events: list[Event] = []
        batches = list(run(in_engine.Provenance(tree, evaluation.carrier), listener=events.append))
        better = next(filter(None, (evaluation.instead(batch.columns[-2]) for batch in batches)), None)
        if better is None:
            notes = dict.fromkeys(each.description for each in events if each.code == UNTRACED)
            return Provenance(batches, heading_of(tree), evaluation, list(notes))
        evaluation = better

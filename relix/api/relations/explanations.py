"""The methods that explain a relation: its contributors, its missing rows and its columns' lineage."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Self

from relix.algebra.relations import Limit, Rel, Select
from relix.algebra.scalars import Ref
from relix.analysis.schema.headings import heading_of
from relix.api.builders import arguments as given
from relix.api.builders.arguments import Value
from relix.api.results.rows import Row, RowFactory
from relix.api.results.streams import python_rows
from relix.api.results.why_not import Candidates, Drop, WhyNot
from relix.api.runtime import Runtime
from relix.errors import AnalysisError
from relix.execution.run import Batch
from relix.syntax.render.renderer import render

if TYPE_CHECKING:
    from relix.provenance.why_not import Loss

_SAMPLE_ROWS = 3


class Explanations(ABC):
    """Each explains the tree as it was written, even after `optimized()`."""

    _runtime: Runtime

    @abstractmethod
    def _derive(self, build: Callable[..., Rel], *others: Self) -> Self: ...

    @abstractmethod
    def _start(self, *, whole: str | None = None) -> Generator[Batch, None, None]: ...

    @abstractmethod
    def _with_tree(self, tree: Rel) -> Self:
        """A relation of the same session, for a tree that is bound and needs no review."""

    @property
    @abstractmethod
    def _written_tree(self) -> Rel: ...

    def lineage(self) -> dict[str, set[str]]:
        """For each column, the set of `"Source.column"` that its values are computed from. Nothing runs."""
        from relix.provenance.lineage import find_lineage

        return find_lineage(self._written_tree)

    def contributors(self, where: Value | None = None) -> dict[str, Self]:
        """For each source, by name: the relation of its rows that went into the result rows that pass `where`."""
        from relix.provenance.contributors.walk import find_contributors

        tree = self._written_tree if where is None else self._filtered(where)
        self._runtime.refuse_hidden_rows(tree, "contributors")
        return {name: self._with_tree(rows) for name, rows in find_contributors(tree, _Reader(self)).items()}

    def why_not(self, where: Value) -> WhyNot[Self]:
        """Why no result row passes `where`: the source rows that could have given one, and what dropped the last."""
        from relix.provenance.why_not import find_losses, written_label

        filtered, reader = self._filtered(where), _Reader(self)
        self._runtime.refuse_hidden_rows(filtered, "why_not")
        found = find_losses(filtered.input, filtered.where, reader)

        def sample(rows: Rel, count: int) -> Sequence[Row]:
            return reader.rows(Limit(rows, _SAMPLE_ROWS)) if count else ()

        def drop(loss: Loss) -> Drop[Self]:
            rows = loss.count, self._with_tree(loss.rows), sample(loss.rows, loss.count)
            causes: list[Drop[Self]] = list(map(drop, loss.causes))
            return Drop(written_label(loss.operator), loss.condition, loss.reason, loss.view, *rows, causes)

        candidates = {
            name: Candidates(
                render(each.condition) if each.condition else "",
                each.count,
                self._with_tree(each.rows),
                sample(each.rows, each.count),
            )
            for name, each in found.candidates.items()
        }
        return WhyNot(render(filtered.where), found.matches, candidates, list(map(drop, found.losses)))

    def _filtered(self, where: Value) -> Select:
        def build(source: Rel) -> Rel:
            condition = None if isinstance(where, list | tuple | dict) else given.scalar(where, heading_of(source))
            if condition is None or isinstance(condition, Ref):
                raise AnalysisError("where is one condition on the result's columns", hint='such as region = "North"')
            return Select(source, condition)

        tree = self._with_tree(self._written_tree)._derive(build)._written_tree
        assert isinstance(tree, Select)
        return tree


class _Reader:
    """Runs trees in a relation's session."""

    def __init__(self, owner: Explanations) -> None:
        self._owner = owner
        self._fields: dict[Rel, Sequence[str]] = {}

    def _run(self, relation: Rel) -> closing[Generator[Batch, None, None]]:
        return closing(self._owner._with_tree(relation)._start(whole="maxMaterializedRows"))

    def rows(self, relation: Rel) -> list[Row]:
        factory = RowFactory(None, heading_of(relation))
        with self._run(relation) as batches:
            return [row for batch in batches for row in python_rows(batch, factory)]

    def fields(self, relation: Rel) -> Sequence[str]:
        if relation not in self._fields:
            with self._run(relation) as batches:
                self._fields[relation] = deque(batches, maxlen=1)[0].heading.names
        return self._fields[relation]

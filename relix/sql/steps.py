"""Working columns: the operators that add to a SELECT's rows what its expressions cannot compute in place."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import Item, Project, Rel
from relix.algebra.scalars import Ref, Scalar
from relix.analysis.schema.headings import heading_of
from relix.sql.scalars.typed import reference_to
from relix.sql.scope import Scope, unused_name

Bind = Callable[[Rel], Rel]


class Steps:
    """Operators that are noted while expressions are translated, and applied once all of those are known."""

    def __init__(self, scope: Scope, taken: set[str]) -> None:
        self._scope = scope
        self.taken = taken
        self._steps: list[Callable[[Rel], Rel] | list[Item]] = []
        self._computed: dict[Scalar, Ref] = {}

    def name(self, stem: str) -> str:
        """A new column's name. Beside schema-on-read rows, it is one that nobody would choose."""
        name = unused_name(f"⟨{stem}⟩" if self._scope.heading.open else stem, self.taken)
        self.taken.add(name.lower())
        return name

    def add(self, build: Callable[[Rel], Rel]) -> None:
        self._steps.append(build)

    def compute(self, value: Scalar, stem: str = "value") -> Ref:
        """A column that holds `value`."""
        if value not in self._computed:
            self._computed[value] = reference_to(self.name(stem), value)
            if not self._steps or not isinstance(self._steps[-1], list):
                self._steps.append([])
            assert isinstance(self._steps[-1], list)
            self._steps[-1].append(Item(value, self._computed[value].parts[0]))
        return self._computed[value]

    def column(self, value: Scalar) -> str:
        """The name of a column that holds `value`, for a clause that takes only names."""
        return (value if isinstance(value, Ref) and len(value.parts) == 1 else self.compute(value, "key")).parts[0]

    def without_subqueries(self, value: Scalar) -> Scalar:
        """`value` for a clause other than that of σ or π."""
        return self.compute(value) if subqueries_in(value) else value

    @property
    def adds_columns(self) -> bool:
        return bool(self._steps)

    def apply(self, relation: Rel, bind: Bind) -> Rel:
        if self._computed and heading_of(relation).open:
            relation = bind(Project(relation, self._fields_read() or (Item(Ref(("⟨row⟩",))),)))
        for step in self._steps:
            relation = bind(with_columns(relation, step) if isinstance(step, list) else step(relation))
        return relation

    def _fields_read(self) -> tuple[Item, ...]:
        """Schema-on-read rows take no more columns until they have a heading."""
        fields = {(ref.parts[:-1] or self._scope.sources[0].qualifier, ref.parts[-1]): ref for ref in self._scope.read}
        return tuple(map(Item, fields.values()))


def all_columns(relation: Rel) -> list[Item]:
    return [Item(Ref((name,))) for name in heading_of(relation).names]


def with_columns(relation: Rel, items: Iterable[Item]) -> Rel:
    return Project(relation, (*all_columns(relation), *items))

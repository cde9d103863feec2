"""Why no result row passes a test: finds the operators at which the last rows that could have passed were dropped.

A relation's candidates are its rows that pass as much of the test as can be put in terms of its columns. The search
goes down from the result, into inputs that have no candidates, until it meets an operator whose inputs have some.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from relix.algebra import relations as r
from relix.algebra.operators import analytics as a
from relix.algebra.operators import in_engine as e
from relix.algebra.operators.diffs import Diff
from relix.algebra.operators.subqueries import LateralQuery, subqueries_in
from relix.algebra.relations import Join, JoinKind, Rel, SetKind
from relix.algebra.scalars import Compare, Ref, Scalar, conjunction, conjuncts
from relix.analysis.binding.using_joins import renamed_side
from relix.analysis.labels import label_of, op_of
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.join_headings import common_columns
from relix.analysis.schema.properties import can_fail
from relix.errors import AnalysisError, QueryExecutionError
from relix.provenance.columns import (
    Reader,
    fresh_names,
    inputs_or_body,
    move_below,
    named,
    value_below,
    with_bare_names,
)
from relix.provenance.contributors.walk import RULES
from relix.provenance.facts import null_rejected, require_repeatable, source_name
from relix.provenance.selection import Match, Selection, any_of, match_on
from relix.provenance.sources import name_sources
from relix.rewrite.column_references import refs_of
from relix.syntax.render.renderer import render

# They drop no row, so if their input had a candidate they would have one.
_KEEP_ALL = (r.Name, r.TableCall, r.Rename, r.Project, r.Sort, r.Distinct, a.Shuffle, a.Window, a.Rolling, a.Sessionize)
_UNIONS = (SetKind.UNION, SetKind.UNION_ALL, SetKind.OUTER_UNION, SetKind.SYMMETRIC_DIFFERENCE)
_PADDED = {JoinKind.LEFT_OUTER: (1,), JoinKind.RIGHT_OUTER: (0,), JoinKind.FULL_OUTER: (0, 1)}


@dataclass(frozen=True)
class Loss:
    """The `count` `rows` that reached an operator and got no further, for `reason`."""

    operator: Rel
    condition: str
    reason: str
    rows: Rel
    count: int
    view: str | None
    # For a join, where the rows that would have been their partners went.
    causes: list[Loss] = field(default_factory=list)


@dataclass(frozen=True)
class _Place:
    """A relation that has no candidates, and the innermost view around it."""

    relation: Rel
    wanted: Selection
    view: str | None = None


@dataclass(frozen=True)
class SourceRows:
    """The candidates in a source."""

    condition: Scalar | None
    rows: Rel
    count: int


@dataclass(frozen=True)
class Findings:
    matches: int
    candidates: dict[str, SourceRows]
    losses: list[Loss]


def find_losses(root: Rel, where: Scalar, reader: Reader) -> Findings:
    wanted = Selection(tuple(conjuncts(where)))
    require_repeatable(wanted.of(root))
    search = _Search(reader, cautious=False)
    if matches := search.count(wanted.of(root)):
        return Findings(matches, {}, [])
    try:
        return search.run(_Place(root, wanted))
    except QueryExecutionError:
        # The test fails on a row that the query keeps from it, so such tests stay where they are.
        return _Search(reader, cautious=True).run(_Place(root, wanted))


class _Search:
    def __init__(self, reader: Reader, cautious: bool) -> None:
        self._reader, self._cautious = reader, cautious
        self._counts: dict[Rel, int] = {}

    def run(self, start: _Place) -> Findings:
        return Findings(0, dict(self._candidates(start)), self._losses(start))

    def count(self, relation: Rel) -> int:
        if relation not in self._counts:
            ((found,),) = self._reader.rows(r.Aggregate(relation, (), (r.AggregateItem("COUNT", ()),)))
            self._counts[relation] = int(str(found))
        return self._counts[relation]

    def _has_rows(self, place: _Place) -> bool:
        rows = place.wanted.of(place.relation)
        return bool(self.count(rows if place.wanted.conditions else r.Limit(rows, 1)))

    def _candidates(self, start: _Place) -> Iterator[tuple[str, SourceRows]]:
        """Those of the sources that the test says something about; or of all, if it is about computed values only."""
        seen, pending = {start: None}, [start]
        while pending:
            below = [each for each in self._inputs(pending.pop()).values() if each not in seen]
            seen |= dict.fromkeys(below)
            pending += reversed(below)
        sources = [
            (table, each.wanted) for each in seen if isinstance(table := each.relation, r.Name) and source_name(table)
        ]
        tested = [(table, wanted) for table, wanted in sources if wanted.filters]
        for name, source in name_sources(start.relation).items():
            if ways := dict.fromkeys(
                wanted.filters for table, wanted in tested or sources if table.symbol == source.symbol
            ):
                condition = any_of([conjunction(list(each)) for each in ways]) if tested else None
                rows = r.Select(source, condition) if condition else source
                yield name, SourceRows(condition, rows, self.count(rows))

    def _losses(self, start: _Place) -> list[Loss]:
        losses, seen, pending = [], {start}, [start]
        while pending:
            for found in reversed(list(self._explain(pending.pop()))):
                if isinstance(found, Loss):
                    losses.append(found)
                elif found not in seen:
                    seen.add(found)
                    pending.append(found)
        return losses

    def _move(self, operator: Rel, condition: Scalar, index: int) -> Scalar | None:
        if subqueries_in(condition) or (self._cautious and can_fail(condition, heading_of(operator))):
            return None
        if isinstance(operator, e.Search) and not operator.undirected and not getattr(operator, "reflexive", False):
            # A start is the tail of some edge. A goal is the head of another, so it does not go along.
            starts = {operator.a.lower()}.issuperset(ref.parts[-1].lower() for ref in refs_of(condition))
            return with_bare_names(condition, heading_of(operator)) if starts else None
        # A padded row passes or fails whatever the padded side holds.
        if index in _padded_inputs(operator) and not null_rejected([condition]):
            return None
        return move_below(operator, condition, index, self._reader) if refs_of(condition) else None

    def _inputs(self, place: _Place) -> dict[int, _Place]:
        """The inputs whose rows can become candidates, each with its part of the test."""
        operator, wanted, found = place.relation, place.wanted, {}
        if source_name(operator):
            return {}
        # A diff may have a row for what one of its inputs lacks, so an input without candidates explains nothing.
        if type(operator) not in RULES or isinstance(operator, Diff):
            hint = "keep its result with materialize, or ask about its inputs"
            raise AnalysisError(f"why_not cannot go through {op_of(operator)}", operator.span, hint)
        view = ".".join(operator.parts) if isinstance(operator, r.Name | r.TableCall) else place.view
        for index, source in enumerate(inputs_or_body(operator)[: _giving_inputs(operator)]):
            filters = tuple(filter(None, (self._move(operator, each, index) for each in wanted.filters)))
            moved = ((each, self._move(operator, each.condition, index)) for each in wanted.matches)
            matches = tuple(replace(each, condition=condition) for each, condition in moved if condition)
            found[index] = _Place(source, Selection(filters, matches), view)
        return found

    def _explain(self, place: _Place) -> Iterator[Loss | _Place]:
        operator, inputs = place.relation, self._inputs(place)
        if not inputs and (source_name(operator) or isinstance(operator, r.Truth)):
            condition = " ∧ ".join(map(render, place.wanted.filters))
            yield Loss(operator, condition, "has no such row", place.wanted.of(operator), 0, place.view)
            return
        staying = [each for each in place.wanted.conditions if not any(self._move(operator, each, at) for at in inputs)]
        if staying and (loss := self._other_values(place, staying)):
            yield loss
            return
        if loss := self._other_values_of_using(place):
            yield loss
            return
        if isinstance(operator, _KEEP_ALL) or (isinstance(operator, r.SetOperation) and operator.kind in _UNIONS[:3]):
            # An operand may have candidates by a part of the test that only another one could take.
            plain = not isinstance(operator, r.SetOperation)
            if empty := [each for each in inputs.values() if plain or not self._has_rows(each)]:
                yield from empty
                return
        needed = {
            at: each for at, each in inputs.items() if each.wanted.conditions or at not in _padded_inputs(operator)
        }
        empty = [each for each in (needed or inputs).values() if not self._has_rows(each)]
        is_either = isinstance(operator, r.SetOperation) and operator.kind in _UNIONS
        yield from [each for each in empty if each.wanted.conditions] or empty
        if not empty or (is_either and len(empty) < len(inputs)):
            yield self._dropped(place, {at: each for at, each in inputs.items() if each not in empty})

    def _other_values(self, place: _Place, staying: Sequence[Scalar]) -> Loss | None:
        """The rows that an operator gives for the candidates, if it computes values in them that fail the test."""
        wanted = place.wanted
        passing = Selection(
            tuple(each for each in wanted.filters if each not in staying),
            tuple(each for each in wanted.matches if each.condition not in staying),
        )
        if not self.count(passing.of(place.relation)):
            return None
        failed = "the test"
        for each in (each for each in wanted.filters if each in staying):
            narrower = replace(passing, filters=(*passing.filters, each))
            if not self.count(narrower.of(place.relation)):
                failed = render(each)
                break
            passing = narrower
        rows = passing.of(place.relation)
        return Loss(place.relation, failed, f"none has {failed}", rows, self.count(rows), place.view)

    def _other_values_of_using(self, place: _Place) -> Loss | None:
        """`_other_values` for a USING join, asked at the π that ends it, where the keys have their written names."""
        top = place.relation
        if not (isinstance(top, r.Project) and isinstance(join := top.input, Join) and renamed_side(join)):
            return None
        if join.kind.filters:  # it has no π of its own
            return None
        moved = ((each, self._move(top, each, 0)) for each in place.wanted.conditions)
        staying = [each for each, below in moved if below and not any(self._move(join, below, at) for at in (0, 1))]
        loss = self._other_values(place, staying) if staying else None
        return loss and replace(loss, operator=join)

    def _dropped(self, place: _Place, inputs: dict[int, _Place]) -> Loss:
        operator = place.relation
        index = next((at for at, each in inputs.items() if each.wanted.conditions), next(iter(inputs)))
        rows = inputs[index].wanted.of(inputs[index].relation)
        condition, reason, causes = _condition_of(operator), _reason(operator), []
        if isinstance(operator, r.Select):
            rows, condition = self._first_to_fail(rows, operator.where)
            reason = f"none has {condition}"
        elif isinstance(operator, r.Limit | a.Top) and (best := self._best_place(operator, inputs[0].wanted)):
            reason += f": the first is number {best}{' in its group' * bool(getattr(operator, 'per', ()))}"
        elif match := self._partners(operator, index, rows):
            other = inputs.get(1 - index, _Place(operator.inputs[1 - index], Selection(), place.view))
            partners = replace(other, wanted=other.wanted.matching(match))
            if not self._has_rows(partners):
                causes = [each for each in self._losses(partners) if each.count]
        if (side := renamed_side(operator)) and side is operator.inputs[index]:
            rows = r.Rename(rows, pairs=tuple((new, old) for old, new in side.pairs))
        return Loss(operator, condition, reason, rows, self.count(rows), place.view, causes)

    def _first_to_fail(self, rows: Rel, where: Scalar) -> tuple[Rel, str]:
        """The conjunct that the last of the rows fail, and the rows that get as far."""
        *earlier, last = conjuncts(where)
        for each in earlier:
            if not self.count(r.Select(rows, each)):
                return rows, render(each)
            rows = r.Select(rows, each)
        return rows, render(last)

    def _best_place(self, operator: r.Limit | a.Top, wanted: Selection) -> object:
        """The place of the first candidate in the order that is cut, if one is written there."""
        sort = operator.input
        if isinstance(operator, a.Top):
            source, order, per = operator.input, operator.order, operator.per
        elif isinstance(sort, r.Sort):
            source, order, per = sort.input, sort.keys, ()
        else:
            return None
        (name,) = fresh_names("place", 1, heading_of(source))
        numbered = wanted.of(a.Window(source, "ROW_NUMBER", (), order, per, name))
        return self._reader.rows(r.Aggregate(numbered, (), (r.AggregateItem("MIN", (Ref((name,)),)),)))[0][0]

    def _partners(self, join: Rel, index: int, rows: Rel) -> Match | None:
        """Selects the rows of a join's other input that have the keys of these rows."""
        pairs: list[Sequence[Scalar | None]] = []
        if isinstance(join, r.NaturalJoin | r.Compose):
            left, right = map(heading_of, join.inputs)
            pairs = [named((left.names[i], right.names[j])) for i, j in common_columns(left, right)]
        elif isinstance(join, Join) and join.condition and join.kind not in (JoinKind.ANTI, JoinKind.UNIVERSAL_SEMI):
            both = join.replace(kind=JoinKind.INNER)
            for each in conjuncts(join.condition):
                if isinstance(each, Compare) and each.operator == "=" and refs_of(each.left) and refs_of(each.right):
                    for sides in ((each.left, each.right), (each.right, each.left)):
                        pairs.append([self._over_side(both, side, at) for at, side in enumerate(sides)])
        keys = [(own, other) for pair in pairs if (own := pair[index]) and (other := pair[1 - index])]
        return match_on([other for _, other in keys], rows, [own for own, _ in keys], not_null=True) if keys else None

    def _over_side(self, join: Rel, value: Scalar, index: int) -> Scalar | None:
        if isinstance(value, Ref):
            return value_below(join, value, index, self._reader)
        return None if can_fail(value, heading_of(join)) else move_below(join, value, index, self._reader)


def _giving_inputs(operator: Rel) -> int | None:
    """How many of an operator's inputs, from the first, must have a row for it to give one; None for all."""
    if isinstance(operator, Join):
        return 1 if operator.kind.filters else None
    if isinstance(operator, r.SetOperation):
        return 1 if operator.kind is SetKind.DIFFERENCE else None
    return 1 if isinstance(operator, r.Divide | r.Lateral | LateralQuery | e.Loop) else None


def _padded_inputs(operator: Rel) -> Sequence[int]:
    if isinstance(operator, a.AsOfJoin) and not operator.inner:
        return (1,)
    return _PADDED.get(operator.kind, ()) if isinstance(operator, Join) else ()


def written_label(operator: Rel) -> str:
    """An operator's label, with a USING join as it was written."""
    if isinstance(operator, Join) and (keys := _using_keys(operator)):
        return f"{'⋈' if operator.kind is JoinKind.INNER else operator.kind.value} USING ({keys})"
    return source_name(operator) or label_of(operator)


def _using_keys(operator: Rel) -> str:
    side = renamed_side(operator)
    return ", ".join(render(Ref((old,))) for old, _ in side.pairs) if side else ""


def _condition_of(operator: Rel) -> str:
    if keys := _using_keys(operator):
        return f"equal {keys}"
    match operator:
        case Join(condition=Scalar() as condition) | a.AsOfJoin(condition=condition) | r.ForAll(where=condition):
            return render(condition)
        case r.NaturalJoin() | r.Compose():
            left, right = map(heading_of, operator.inputs)
            return "equal " + ", ".join(left.names[i] for i, _ in common_columns(left, right))
    return label_of(operator)


def _reason(operator: Rel) -> str:
    kind = operator.kind if isinstance(operator, Join | r.SetOperation) else None
    match operator:
        case _ if kind is JoinKind.ANTI:
            return f"each has a partner with {_condition_of(operator)}"
        case _ if kind is JoinKind.UNIVERSAL_SEMI:
            return f"none has {_condition_of(operator)} with every row of the right side"
        case _ if kind in (SetKind.DIFFERENCE, SetKind.SYMMETRIC_DIFFERENCE):
            return "each is on the other side too"
        case _ if kind is SetKind.INTERSECT:
            return "none is on the other side"
        case Join() | r.NaturalJoin() | r.Compose() | a.AsOfJoin():
            return f"none has a partner with {_condition_of(operator)}"
        case a.IntervalJoin() | r.Lateral() | LateralQuery():
            return "none has a partner"
        case r.Limit() | a.Top():
            return "none is among the rows that it keeps"
        case a.Seeded():
            return "none was drawn"
        case r.ForAll():
            return f"a row of their group fails {_condition_of(operator)}"
        case r.Divide():
            return "none is paired with every row of the right side"
        case r.Unnest(column=column):
            return f"none has an element in {column}"
        case e.Optimize() | e.Cover():
            return "none was chosen"
    return "none leads to a row"

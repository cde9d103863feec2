"""The methods that build a relation from others. None of them reads a row."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Literal, Self

from relix.algebra import relations as r
from relix.algebra.desugar.forms import UsingJoin
from relix.algebra.desugar.shorthands import build_group
from relix.algebra.heading import Heading
from relix.algebra.operators import analytics as a
from relix.algebra.operators.diffs import Diff
from relix.algebra.relations import JoinKind, Rel, SetKind
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.types import BOOLEAN
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import position_of
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import first_repeated
from relix.api.builders import arguments as given
from relix.api.builders.arguments import Names, Value
from relix.api.builders.expressions import Aggregation, Expression, Named, Ordering
from relix.api.builders.grouping_sets import Key, Sets, group_key
from relix.api.relations.summary import summarize
from relix.errors import AnalysisError


class Operators(ABC):
    """The core operators. An expression may be a built one or Relix text. A column's exact name is that column."""

    @abstractmethod
    def _derive(self, build: Callable[..., Rel], *others: Self) -> Self:
        """The relation that `build` makes from this one's tree and the others'."""

    def select(self, predicate: Value, *more: Value) -> Self:
        """σ: the rows for which `predicate` is true. To choose columns, use `project`."""

        def build(source: Rel) -> Rel:
            heading = heading_of(source)
            condition = None if more or isinstance(predicate, list | tuple) else given.scalar(predicate, heading)
            if condition is None or isinstance(condition, Ref):
                position = heading.position(condition.parts[-1]) if condition else None
                flag = position is not None and heading.columns[position].type is BOOLEAN
                hint = "to choose columns, use project" + ("; to test a flag, compare it with true" if flag else "")
                raise AnalysisError("select filters rows, so it takes one condition", hint=hint)
            return r.Select(source, condition)

        return self._derive(build)

    def project(self, *items: Value | Named | Sequence[Value | Named]) -> Self:
        """π: one column for each item. "*" stands for all the columns."""
        chosen: list[Value | Named] = given.flatten(items)
        return self._derive(lambda t: r.Project(t, tuple(given.projected(each, heading_of(t)) for each in chosen)))

    def with_columns(self, /, **expressions: object) -> Self:
        """A π that adds columns, or replaces them where they stand. Each expression reads the columns as they were."""

        def build(source: Rel) -> Rel:
            heading = _closed_heading(source, "with_columns")
            items = [r.Item(Ref((name,))) for name in heading.names]
            for name, value in expressions.items():
                item = r.Item(given.scalar(value, heading), given.name(name))
                if (position := heading.position(name)) is None:
                    items.append(item)
                else:
                    items[position] = item
            return r.Project(source, tuple(items))

        if repeated := first_repeated(list(expressions)):
            raise AnalysisError(f"with_columns is given '{repeated}' twice")
        return self._derive(build)

    def drop(self, *names: Names) -> Self:
        """A π of all the other columns."""

        def build(source: Rel) -> Rel:
            heading = _closed_heading(source, "drop")
            dropped = {position_of(name, heading, None) for name in given.names(given.flatten(names))}
            if len(dropped) == len(heading.columns):
                raise AnalysisError("drop would leave no column")
            kept = (name for position, name in enumerate(heading.names) if position not in dropped)
            return r.Project(source, tuple(r.Item(Ref((name,))) for name in kept))

        return self._derive(build)

    def rename(self, name: str | None = None, columns: Sequence[str] | Mapping[str, str] | None = None) -> Self:
        """ρ: names the relation, and its columns by position (a list) or by their old names (a dict)."""
        if name is None and not columns:
            raise AnalysisError("rename needs a name for the relation, or for its columns")
        if isinstance(name, Mapping | list):
            raise AnalysisError("rename takes the relation's name first", hint="write rename(columns=…)")
        new = None if name is None else given.name(name)
        if isinstance(columns, Mapping):
            pairs = tuple(zip(given.names(columns.keys()), given.names(columns.values()), strict=True))
            return self._derive(lambda t: r.Rename(t, new, pairs=pairs))
        return self._derive(lambda t: r.Rename(t, new, given.names(columns)))

    def aggregate(
        self,
        keys: Key | Sets | Iterable[Key | Sets] = (),
        aggregates: Value | Named | Aggregation | Iterable[Value | Named | Aggregation] = (),
    ) -> Self:
        """γ: a row for each group of equal `keys`, with its `aggregates`. Without keys there is exactly one row.

        `rollup`, `cube` and `grouping_sets` stand among the keys. An aggregate may be part of an expression.
        """
        by: list[Key | Sets] = given.as_list(keys)
        of: list[Value | Named | Aggregation] = given.as_list(aggregates)

        def build(source: Rel) -> Rel:
            heading = heading_of(source)
            summaries = tuple(given.group_result(each, heading) for each in of)
            return build_group(source, [group_key(each, heading) for each in by], summaries)

        return self._derive(build)

    aggregate_by = aggregate

    def sort(self, *keys: Value | Ordering | Sequence[Value | Ordering]) -> Self:
        """τ: a stable sort, with NULLs last in both directions unless a key says otherwise."""
        return self._derive(lambda t: r.Sort(t, given.sort_keys(given.flatten(keys), heading_of(t))))

    def limit(self, count: int | None, offset: int = 0, with_ties: bool = False) -> Self:
        """λ: skips `offset` rows, then keeps at most `count`, or all for None.

        `with_ties`, straight after `sort`, also keeps the rows that tie with the last one kept.
        """
        cut = r.EVERY_ROW if count is None else given.whole_number(count, "count"), given.whole_number(offset, "offset")

        def build(source: Rel) -> Rel:
            if not with_ties:
                return r.Limit(source, *cut)
            if not isinstance(source, r.Sort):
                raise AnalysisError("with_ties must come straight after sort, which tells the rows that tie")
            return a.TiedLimit(source.input, *cut, source.keys)

        return self._derive(build)

    def head(self, n: int = 5) -> Self:
        """λ: the first `n` rows."""
        return self.limit(given.whole_number(n, "n"))

    def describe(self) -> Self:
        """A row for each column: its `column`, `type`, `nulls`, `distinct`, `min`, `max` and `mean`. It is one γ."""
        return self._derive(summarize)

    def distinct(self) -> Self:
        """δ: the first of each group of same rows."""
        return self._derive(r.Distinct)

    def unnest(self, column: str, outer: bool = False, ordinality: str | None = None) -> Self:
        """μ: a row for each element of an array. With `outer`, a row that has none is kept with NULL."""
        position = None if ordinality is None else given.name(ordinality)
        return self._derive(lambda t: r.Unnest(t, given.name(column), bool(outer), position))

    def forall(self, keys: Names | Self, predicate: Value) -> Self:
        """∀: the keys of each group whose rows all pass. Given a relation: the rows that pass with all of its rows."""
        if isinstance(keys, Operators):
            return self._join(JoinKind.UNIVERSAL_SEMI, keys, predicate)
        by = given.names(keys)
        return self._derive(lambda t: r.ForAll(t, by, given.scalar(predicate, heading_of(t))))

    def _join(self, kind: JoinKind, right: Self, on: Value | Names) -> Self:
        def build(x: Rel, y: Rel) -> Rel:
            if not isinstance(on, str | Expression):
                return UsingJoin(x, y, kind, given.names(on))
            condition = _condition(on, x, y)
            if isinstance(condition, Ref) and len(condition.parts) == 1 and kind is not JoinKind.UNIVERSAL_SEMI:
                return UsingJoin(x, y, kind, condition.parts)
            return r.Join(x, y, kind, condition)

        return self._derive(build, right)

    def join(self, right: Self, on: Value | Names | None = None) -> Self:
        """⨝ on a condition, or USING a column name or a list of them. Without `on`, ⋈ on all common names."""
        return self._derive(r.NaturalJoin, right) if on is None else self._join(JoinKind.INNER, right, on)

    def left_join(self, right: Self, on: Value | Names) -> Self:
        """⟕: also keeps each left row that has no partner, padded with NULLs."""
        return self._join(JoinKind.LEFT_OUTER, right, on)

    def right_join(self, right: Self, on: Value | Names) -> Self:
        """⟖: also keeps each right row that has no partner."""
        return self._join(JoinKind.RIGHT_OUTER, right, on)

    def full_join(self, right: Self, on: Value | Names) -> Self:
        """⟗: also keeps the rows of both sides that have no partner."""
        return self._join(JoinKind.FULL_OUTER, right, on)

    def semi_join(self, right: Self, on: Value | Names) -> Self:
        """⋉: the left rows that have a partner."""
        return self._join(JoinKind.SEMI, right, on)

    def anti_join(self, right: Self, on: Value | Names) -> Self:
        """▷: the left rows that have no partner."""
        return self._join(JoinKind.ANTI, right, on)

    def cross(self, right: Self) -> Self:
        """×: every pair of rows."""
        return self._derive(lambda x, y: r.Join(x, y, JoinKind.PRODUCT), right)

    def lateral(self, function: str, *args: object, outer: bool = False) -> Self:
        """Pairs each row with the rows that a table function gives for it. Text among `args` is an expression.

        With `outer`, a row that gets none is kept, padded with NULLs.
        """
        parts = tuple(given.name(function).split("."))

        def build(tree: Rel) -> Rel:
            arguments = tuple(given.scalar(each, heading_of(tree)) for each in args)
            return r.Lateral(tree, parts, arguments, outer=bool(outer))

        return self._derive(build)

    def asof_join(
        self,
        right: Self,
        on: Value,
        tolerance: timedelta | str | None = None,
        inner: bool = False,
        tie_break: Literal["first", "last"] = "last",
    ) -> Self:
        """ASOF: pairs each row with the nearest right row. `on` has equalities and exactly one inequality."""
        if str(tie_break).lower() not in ("first", "last"):
            raise AnalysisError(f"tie_break is 'first' or 'last', not {tie_break!r}")
        within, first = None if tolerance is None else given.distance(tolerance), tie_break.lower() == "first"
        return self._derive(lambda x, y: a.AsOfJoin(x, y, _condition(on, x, y), bool(inner), within, first), right)

    def interval_join(
        self, right: Self, relation: str, left_start: Value, left_end: Value, right_start: Value, right_end: Value
    ) -> Self:
        """IJOIN: the pairs whose half-open intervals stand in an Allen `relation`, such as "during"."""

        def build(x: Rel, y: Rel) -> Rel:
            ends = [_column(each, heading_of(x)) for each in (left_start, left_end)]
            ends += [_column(each, heading_of(y)) for each in (right_start, right_end)]
            return a.IntervalJoin(x, y, given.name(relation).upper(), *ends)

        return self._derive(build, right)

    def _set(self, kind: SetKind, other: Self) -> Self:
        return self._derive(lambda x, y: r.SetOperation(kind, (x, y)), other)

    def union(self, other: Self) -> Self:
        """∪: the set of rows in either. Columns pair by position."""
        return self._set(SetKind.UNION, other)

    def union_all(self, other: Self) -> Self:
        """⊎: all rows of both."""
        return self._set(SetKind.UNION_ALL, other)

    def outer_union(self, other: Self) -> Self:
        """⊔: like ∪, but columns pair by name, and a missing one is NULL."""
        return self._set(SetKind.OUTER_UNION, other)

    def difference(self, other: Self) -> Self:
        """−: the set of rows that `other` lacks."""
        return self._set(SetKind.DIFFERENCE, other)

    def intersect(self, other: Self) -> Self:
        """∩: the set of rows in both."""
        return self._set(SetKind.INTERSECT, other)

    def symmetric_difference(self, other: Self) -> Self:
        """∆: the set of rows in exactly one."""
        return self._set(SetKind.SYMMETRIC_DIFFERENCE, other)

    def diff(self, new: Self, keys: given.Names) -> Self:
        """DIFF BY: a row for each key whose row was added, removed or changed in `new`.

        It has `change`, the keys, the names of the `columns` that differ, and both rows as the structs `old` and `new`.
        """
        return self._derive(lambda old, other: Diff(old, other, given.names(keys)), new)

    def divide(self, other: Self) -> Self:
        """÷: the values of the remaining columns that are found with every row of `other`."""
        return self._derive(r.Divide, other)

    def compose(self, other: Self) -> Self:
        """∘: ⋈ without the common columns."""
        return self._derive(r.Compose, other)


def _closed_heading(source: Rel, method: str) -> Heading:
    if heading_of(source).open:
        message = f"{method} needs a fixed heading, but this relation is schema-on-read"
        raise AnalysisError(message, hint="choose its columns with project first")
    return heading_of(source)


def _condition(on: Value, left: Rel, right: Rel) -> Scalar:
    return given.scalar(on, concat_headings(heading_of(left), heading_of(right)))


def _column(value: Value, heading: Heading) -> Ref:
    found = given.scalar(value, heading)
    if not isinstance(found, Ref):
        raise AnalysisError(f"an interval's endpoint must be a column, not `{value}`")
    return found

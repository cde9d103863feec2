"""Window functions: each becomes a WINDOW or a ROLLING below the SELECT list, which then reads its column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from relix.algebra.operators.analytics import RANKINGS, ROLLING_AGGREGATES, WINDOW_FUNCTIONS, Rolling, Window
from relix.algebra.operators.window_frames import CURRENT, FIRST, LAST, Bound, Frame
from relix.algebra.relations import Aggregate, AggregateItem, Item, Join, JoinKind, Rel, SortKey
from relix.algebra.scalars import Compare, IsNull, Literal, Ref, Scalar, conjunction, constant
from relix.algebra.types import DATE, NUMBER
from relix.errors import AnalysisError, ParseError, did_you_mean
from relix.sql.calls import AGGREGATES, CallSyntax, read_call
from relix.sql.clauses.aggregates import aggregate, reference_to_aggregate, without_subqueries
from relix.sql.clauses.ordering import sort_key, varies
from relix.sql.context import Context
from relix.sql.expressions import translate
from relix.sql.parsing import Syntax, alias_of, allow_only, span_of, unsupported
from relix.sql.scalars.casts import unify
from relix.sql.scalars.operators import is_distinct
from relix.sql.scalars.typed import (
    NULL,
    ONE,
    call,
    is_null,
    is_random,
    reference_to,
    repeatable,
    switch,
    type_of,
    typed,
    value_of,
    whole_number_of,
)
from relix.sql.steps import Steps

_WHOLE = Frame("PARTITION")
_SYNONYMS = {"rank_dense": "dense_rank", "first": "first_value", "last": "last_value"}

_DAYS_IN_THE_CALENDAR = Decimal((date.max - date.min).days)


class _Over(NamedTuple):
    per: tuple[str, ...]
    order: tuple[SortKey, ...]
    frame: Frame


class Windows:
    """The window functions of one SELECT. `named` are the definitions in its WINDOW clause."""

    def __init__(self, steps: Steps, named: Sequence[Syntax]) -> None:
        self._steps = steps
        self._named = {each.name.lower(): each for each in named}
        self._columns: dict[object, Scalar] = {}
        self._types: dict[str, Scalar] = {}
        self._stem = "window"

    def translate(self, syntax: Syntax, context: Context) -> Scalar:
        written, inner = read_call(syntax.this), replace(context, window=None, unnest=None, clause="a window function")
        name = _SYNONYMS.get(written.name, written.name)
        over, self._stem = self._read_over(syntax, inner), alias_of(syntax) or name
        if name.upper() in WINDOW_FUNCTIONS:
            return self._function(name.upper(), written, over, inner)
        if name not in AGGREGATES or AGGREGATES[name] == "GROUPING":
            known = [*map(str.lower, WINDOW_FUNCTIONS), *AGGREGATES]
            raise unsupported(f"the window function {name}", hint=did_you_mean(name, known))
        return aggregate(written, inner, lambda item: self._aggregate(item, over), lambda x: self.least(x, over.per))

    def least(self, value: Scalar, per: tuple[str, ...]) -> Scalar:
        """`min(value) OVER (PARTITION BY per)`"""
        return self._aggregate(AggregateItem("MIN", (value,)), _Over(per, (), _WHOLE))

    # ── OVER

    def _read_over(self, syntax: Syntax, context: Context) -> _Over:
        parts, seen = dict(syntax.args), set()
        while base := parts.pop("alias", None):
            if base.name.lower() not in self._named or base.name.lower() in seen:
                raise AnalysisError(
                    f"there is no window '{base.name}'", span_of(base), did_you_mean(base.name, self._named)
                )
            seen.add(base.name.lower())
            parts = self._named[base.name.lower()].args | {key: each for key, each in parts.items() if each}
        keys = [translate(each, context) for each in parts.get("partition_by") or ()]
        per = {self._steps.column(each): each for each in keys if varies(each)}
        self._types |= per
        written = parts["order"].expressions if parts.get("order") else ()
        order = [sort_key(each, self._steps.without_subqueries(translate(each.this, context))) for each in written]
        order = [each for each in order if varies(each.value)]
        return _Over(tuple(per), tuple(order), _read_frame(parts.get("spec"), order, context))

    def _sorted(self, over: _Over) -> tuple[SortKey, ...]:
        """A sort key, for a window that has none. All the rows of a partition then tie."""
        return over.order or (SortKey(Ref(over.per[:1]) if over.per else self._steps.compute(ONE, "tie")),)

    def _add(self, key: object, reference: Callable[[str], Ref], build: Callable[[Rel, str], Rel]) -> Scalar:
        if key not in self._columns:
            name = self._steps.name(self._stem)
            self._columns[key] = reference(name)
            self._steps.add(lambda rows: build(rows, name))
        return self._columns[key]

    def _window(self, function: str, arguments: Sequence[Scalar], over: _Over, like: Scalar) -> Scalar:
        """A WINDOW whose column has the type of `like`."""
        given, order = tuple(map(self._steps.without_subqueries, arguments)), self._sorted(over)
        return self._add(
            (function, given, order, over.per),
            lambda name: reference_to(name, like),
            lambda rows, name: Window(rows, function, given, order, over.per, name),
        )

    def _rolling(
        self, function: str, argument: Scalar, over: _Over, reference: Callable[[str], Ref], skips: bool = False
    ) -> Scalar:
        given = self._steps.without_subqueries(argument)
        order = () if over.frame == _WHOLE and function in ROLLING_AGGREGATES else self._sorted(over)
        return self._add(
            (function, given, over, skips),
            reference,
            lambda rows, name: Rolling(rows, function, given, over.frame, order, over.per, name, skips),
        )

    # ── Functions of a row's place

    def _function(self, function: str, written: CallSyntax, over: _Over, context: Context) -> Scalar:
        fewest, most = WINDOW_FUNCTIONS[function]
        if written.distinct or written.order or written.where or not fewest <= len(written.arguments) <= most:
            raise unsupported(f"this form of {written.name}")
        arguments = [translate(each, context) for each in written.arguments]
        if function in ("FIRST_VALUE", "LAST_VALUE"):
            return self._end_value(function, arguments[0], over, written.ignores_nulls)
        if function in ("LAG", "LEAD"):
            return self._neighbour(function, over, written.ignores_nulls, *arguments)
        if written.ignores_nulls:
            raise unsupported(f"IGNORE NULLS in {written.name}")
        if function == "NTH_VALUE":
            return self._nth_value(arguments[0], _count(arguments[1], function), over)
        like = typed(Ref(("rank",)), NUMBER, is_double=function in RANKINGS[2:])
        return self._window(function, [_count(each, function) for each in arguments], over, like)

    def _end_value(self, function: str, value: Scalar, over: _Over, skips_nulls: bool) -> Scalar:
        reaches_it = over.frame.start == FIRST if function == "FIRST_VALUE" else over.frame.end == LAST
        if reaches_it and _holds_current_row(over.frame) and not skips_nulls:
            return self._window(function, [value], over, value)
        over = over._replace(frame=Frame("ROWS")) if over.frame == _WHOLE else over
        return self._rolling(function, value, over, lambda name: reference_to(name, value), skips_nulls)

    def _nth_value(self, value: Scalar, position: Scalar, over: _Over) -> Scalar:
        if over.frame.start != FIRST:
            raise unsupported("nth_value over a frame that does not start at UNBOUNDED PRECEDING")
        found = self._window("NTH_VALUE", [value, position], over, value)
        if over.frame == _WHOLE:
            return found
        return switch(Compare(self._aggregate(AggregateItem("COUNT", ()), over), "≥", position), found)

    def _neighbour(
        self, function: str, over: _Over, skips_nulls: bool, value: Scalar, offset: Scalar = ONE, default: Scalar = NULL
    ) -> Scalar:
        if (distance := whole_number_of(offset)) is None:
            raise unsupported(f"an offset in {function.lower()} that is not a constant whole number")
        value, default = unify([value, default], function.lower())
        if not distance:
            return value
        if distance < 0:
            function, distance = "LEAD" if function == "LAG" else "LAG", -distance
        if skips_nulls:
            if distance > 1:
                raise unsupported(f"IGNORE NULLS in {function.lower()} with an offset")
            before = Frame("ROWS", FIRST, Bound("PRECEDING", Decimal(1)))
            frame = before if function == "LAG" else Frame("ROWS", before.end.mirrored(), LAST)
            end = "LAST_VALUE" if function == "LAG" else "FIRST_VALUE"
            found = self._end_value(end, value, over._replace(frame=frame), skips_nulls)
            return found if is_null(default) else call("Coalesce", found, default)
        steps = [constant(distance)] * (distance > 1)
        if is_null(default):
            return self._window(function, [value, *steps], over, value)
        if not varies(default) and type_of(default) == type_of(value):
            return self._window(function, [value, constant(distance), default], over, value)
        # Relix would read the default in the partition's first row.
        has_none = IsNull(self._window(function, [ONE, *steps], over, ONE))
        return switch(has_none, default, self._window(function, [value, *steps], over, value))

    # ── Aggregates

    def _aggregate(self, item: AggregateItem, over: _Over) -> Scalar:
        function = item.function
        if function in ROLLING_AGGREGATES and not (item.distinct and function not in ("MIN", "MAX")):
            value = item.arguments[0] if item.arguments else ONE
            value = switch(item.where, value) if item.where else value
            return self._rolling(function, value, over, lambda name: reference_to_aggregate(name, item))
        if (function, item.distinct, over.frame.start) == ("COUNT", True, FIRST) and over.frame != _WHOLE:
            return self._running_distinct_count(item, over)
        if over.frame != _WHOLE:
            what = f"{function.lower()}{'(DISTINCT …)' * item.distinct}"
            raise unsupported(f"{what} over a frame that is not the whole partition")
        if item.reads_order and not item.order and function in ("COLLECT", "STRING_AGG"):
            item = item.replace(order=over.order)
        return self._join_back(without_subqueries(item, self._steps), over.per)

    def _running_distinct_count(self, item: AggregateItem, over: _Over) -> Scalar:
        """Counts the rows where a value first appears."""
        value = repeatable(switch(item.where, item.arguments[0]) if item.where else item.arguments[0])
        alike = over._replace(per=tuple(dict.fromkeys([*over.per, self._steps.column(value)])))
        if over.frame.unit == "ROWS":
            raise unsupported("count(DISTINCT …) over a ROWS frame")
        is_first = Compare(self._window("ROW_NUMBER", [], alike, ONE), "=", ONE)
        return self._aggregate(AggregateItem("COUNT", (value,), where=is_first), over)

    def _join_back(self, item: AggregateItem, per: Sequence[str]) -> Scalar:
        """An aggregate that ROLLING lacks, over whole partitions: a γ, joined to the rows that it reads."""
        keys = {self._steps.name("key"): name for name in per} if (item, per) not in self._columns else {}
        sides = [
            (reference_to(name, self._types[name]), reference_to(key, self._types[name])) for key, name in keys.items()
        ]
        condition = conjunction([is_distinct(a, b, negated=True) for a, b in sides]) if keys else None

        def build(rows: Rel, name: str) -> Rel:
            if is_random(rows):
                raise unsupported(f"{item.function.lower()} as a window function over random rows")
            groups = Aggregate(
                rows, tuple(Item(Ref((own,)), key) for key, own in keys.items()), (item.replace(alias=name),)
            )
            return Join(rows, groups, JoinKind.INNER if keys else JoinKind.PRODUCT, condition)

        return self._add((item, per), lambda name: reference_to_aggregate(name, item), build)


def _count(value: Scalar, function: str) -> Scalar:
    if (count := whole_number_of(value)) is None or count < 1:
        raise unsupported(f"a count in {function.lower()} that is not a constant of 1 or more")
    return constant(count)


def _holds_current_row(frame: Frame) -> bool:
    return "FOLLOWING" not in frame.start.kind and "PRECEDING" not in frame.end.kind


def _read_frame(spec: Syntax | None, order: Sequence[SortKey], context: Context) -> Frame:
    """By default a frame ends with the rows that tie with this one, which without ORDER BY are all."""
    if spec is None:
        return Frame("RANGE", FIRST, CURRENT) if order else _WHOLE
    allow_only(spec, "kind", "start", "start_side", "end", "end_side")
    if (unit := str(spec.args["kind"]).upper()) not in ("ROWS", "RANGE"):
        raise unsupported(f"a {unit} frame", spec)
    by_days = unit == "RANGE" and len(order) == 1 and type_of(order[0].value) is DATE
    frame = Frame(unit, *(_read_bound(spec, side, by_days, context) for side in ("start", "end")))
    is_whole = (frame.start, frame.end) == (FIRST, LAST) or (unit == "RANGE" and not order and not frame.distances)
    return _WHOLE if is_whole else frame


def _read_bound(spec: Syntax, side: str, by_days: bool, context: Context) -> Bound:
    written, direction = spec.args.get(side), str(spec.args.get(f"{side}_side")).upper()
    if written is not None and str(written).upper() != "CURRENT ROW" and direction not in ("PRECEDING", "FOLLOWING"):
        raise ParseError("a frame's bound needs PRECEDING or FOLLOWING", span_of(spec))
    if written is None or isinstance(written, str):
        return Bound(f"UNBOUNDED {direction}") if str(written).upper() == "UNBOUNDED" else CURRENT
    distance = value_of(translate(written, context))
    if not (isinstance(distance, Literal) and isinstance(distance.value, Decimal | timedelta)):
        raise unsupported("a frame's distance that is not a constant, is negative or has months", written)
    if by_days and isinstance(distance.value, Decimal):
        return Bound(direction, timedelta(int(min(distance.value, _DAYS_IN_THE_CALENDAR))))
    return Bound(direction, distance.value)

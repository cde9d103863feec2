"""The methods for windows, reshaping and sampling."""

from __future__ import annotations

import re
from datetime import timedelta
from decimal import Decimal
from typing import Self

from relix.algebra.heading import Heading
from relix.algebra.operators import analytics as a
from relix.algebra.operators.window_frames import MAX_FRAME_ROWS, Frame, last_rows
from relix.algebra.relations import Rel
from relix.algebra.scalars import Call, Scalar, number_of
from relix.analysis.schema.headings import heading_of
from relix.api.builders import arguments as given
from relix.api.builders.arguments import Names, Order, Value
from relix.api.builders.expressions import Aggregation, node_of
from relix.api.relations.operators import Operators
from relix.errors import AnalysisError, ParseError
from relix.syntax.parser.parse import parse_frame


class AnalyticOperators(Operators):
    def window(
        self,
        function: Value | Aggregation,
        partition: Names | None = (),
        order: Order = (),
        frame: int | str | None = None,
        name: str | None = None,
        ignore_nulls: bool = False,
    ) -> Self:
        """Adds the column `name`: a window function such as "RANK()", or an aggregate over a `frame`.

        A frame is a number of rows ending with the current one, or text: "ALL ROWS" (the default), "PARTITION",
        "ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING", "RANGE 10 PRECEDING". Only "PARTITION" needs no `order`.
        FIRST_VALUE and LAST_VALUE read the whole group unless given a frame, and may `ignore_nulls`.
        """

        def build(source: Rel) -> Rel:
            heading = heading_of(source)
            called, arguments = _window_call(function, heading)
            extent = _frame(frame)
            keys = () if extent.unit == "PARTITION" and not by else given.sort_keys(by, heading)
            rest = keys, given.names(partition), given.name(name or called.lower())
            if ignore_nulls and called not in a.FRAME_ENDS:
                raise AnalysisError(f"only {' and '.join(a.FRAME_ENDS)} take ignore_nulls")
            if called in a.FRAME_ENDS and len(arguments) == 1 and (frame is not None or ignore_nulls):
                within = _frame("PARTITION") if frame is None else extent
                return a.Rolling(source, called, arguments[0], within, *rest, bool(ignore_nulls))
            if called not in a.ROLLING_AGGREGATES:
                if frame is not None:
                    raise AnalysisError(f"{called} takes no frame; only {', '.join(a.ROLLING_AGGREGATES)} do")
                return a.Window(source, called, arguments, *rest)
            if len(arguments) > 1:
                raise AnalysisError(f"{called} takes 1 argument, not {len(arguments)}")
            return a.Rolling(source, called, arguments[0] if arguments else node_of(1), extent, *rest)

        by = given.as_list(order)
        return self._derive(build)

    def top(self, keys: Names | None, order: Order, count: int, offset: int = 0, with_ties: bool = False) -> Self:
        """TOP: the first `count` rows of each group of `keys`, by `order`, after skipping `offset`.

        `with_ties` also keeps the rows that tie with the last one kept.
        """
        cut, per = (given.whole_number(count, "count"), given.whole_number(offset, "offset")), given.names(keys)
        return self._derive(lambda t: a.Top(t, *cut, given.sort_keys(order, heading_of(t)), per, bool(with_ties)))

    def sessionize(self, order: str, gap: object, partition: Names | None = (), name: str = "session") -> Self:
        """Numbers the runs of rows in which the column `order` never rises by more than `gap`."""
        rest = given.name(order), given.distance(gap), given.names(partition), given.name(name)
        return self._derive(lambda t: a.Sessionize(t, *rest))

    def downsample(self, time: str, interval: str | timedelta, function: str, keys: Names | None = ()) -> Self:
        """A row for each group and time bucket, with "avg", "sum", "min", "max" or "count" of the other columns."""
        rest = given.name(time), given.width(interval), given.name(function).upper(), given.names(keys)
        return self._derive(lambda t: a.Downsample(t, *rest))

    def pivot(self, value: str, key: str, keys: Names | None = ()) -> Self:
        """A row for each group of `keys`, with a column for each value of `key`."""
        return self._derive(lambda t: a.Pivot(t, given.name(value), given.name(key), given.names(keys)))

    def unpivot(self, columns: Names, name: str, value: str) -> Self:
        """A row for each of `columns`: its name in the column `name`, and its value in `value`. "*" is all of them."""
        if not (listed := given.names(columns)):
            raise AnalysisError("UNPIVOT needs at least one column")

        def build(source: Rel) -> Rel:
            takes_all = listed == ("*",) and heading_of(source).position("*") is None
            return a.Unpivot(source, () if takes_all else listed, given.name(name), given.name(value))

        return self._derive(build)

    def sample(self, probability: float | Decimal, seed: int | None = None) -> Self:
        """Keeps each row with this probability. With a `seed`, the same input gives the same rows."""
        share = number_of(node_of(probability))
        if share is None:
            raise AnalysisError(f"the probability must be a number from 0 to 1, not {probability!r}")
        return self._derive(lambda t: a.Sample(t, share, given.seed(seed)))

    def sample_reservoir(self, count: int, seed: int | None = None) -> Self:
        """Exactly `count` rows, or all if there are fewer, drawn uniformly."""
        return self._derive(lambda t: a.ReservoirSample(t, given.whole_number(count, "count"), given.seed(seed)))

    def shuffle(self, seed: int | None = None) -> Self:
        """Every row once, in random order. With a `seed`, the same input gives the same order."""
        return self._derive(lambda t: a.Shuffle(t, given.seed(seed)))


def _window_call(function: Value | Aggregation, heading: Heading) -> tuple[str, tuple[Scalar, ...]]:
    if isinstance(function, Aggregation) or (isinstance(function, str) and re.match(r"(?i)\s*count\s*\(", function)):
        summary = given.aggregate(function, heading)
        if not summary.is_bare:
            raise AnalysisError("a window's aggregate takes no DISTINCT, FILTER or ORDER BY")
        return summary.function, summary.arguments
    if isinstance(function, str) and function.isidentifier():
        return function.upper(), ()
    call = given.scalar(function, heading)
    if not isinstance(call, Call):
        raise AnalysisError(f"`{function}` is not a window function", hint='write "RANK()" or col("x").sum()')
    return ".".join(call.parts).upper(), call.arguments


def _frame(frame: int | str | None) -> Frame:
    if isinstance(frame, str):
        try:
            return parse_frame(f"{frame} ROWS" if re.fullmatch(r"(?i)\s*(all|[0-9]+)\s*", frame) else frame)
        except ParseError as error:
            raise AnalysisError(f"'{frame}' is not a frame: {error.message}") from None
    if frame is not None and given.whole_number(frame, "a frame", least=1) > MAX_FRAME_ROWS:
        raise AnalysisError(f"a frame has at most {MAX_FRAME_ROWS} rows, not {frame}")
    return last_rows(None if frame is None else int(frame))

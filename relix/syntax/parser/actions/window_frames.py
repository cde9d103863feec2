"""ROLLING and its frames. Each function is named for a grammar rule."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal

from relix.algebra.operators import window_frames
from relix.algebra.operators.analytics import FRAME_ENDS, ROLLING_AGGREGATES, Rolling
from relix.algebra.operators.window_frames import Bound, Frame
from relix.algebra.relations import Rel
from relix.algebra.scalars import Literal, Scalar
from relix.errors import ParseError, Span
from relix.syntax.lexer.tokens import Token
from relix.syntax.parser.actions.relations import Keys, Names, expect_keyword


def rolling(
    span: Span,
    word: Token,
    argument: Scalar,
    ignore_nulls: bool | None,
    frame: Frame,
    order: Keys | None,
    keys: Names,
    name: str,
    source: Rel,
) -> Rel:
    function = expect_keyword(word, (*ROLLING_AGGREGATES, *FRAME_ENDS), "an aggregate that ROLLING takes")
    if ignore_nulls and function not in FRAME_ENDS:
        raise word.error(f"only {' and '.join(FRAME_ENDS)} take IGNORE NULLS")
    if order is None and frame.unit != "PARTITION":
        raise ParseError("ROLLING needs SORT after its frame", span, "only OVER PARTITION does without")
    return Rolling(source, function, argument, frame, order or (), keys, name, bool(ignore_nulls), span=span)


def last_rows(span: Span, rows: int | None) -> Frame:
    if rows is not None and not 1 <= rows <= window_frames.MAX_FRAME_ROWS:
        raise ParseError(f"ROLLING needs from 1 to {window_frames.MAX_FRAME_ROWS} ROWS, not {rows}", span)
    return window_frames.last_rows(rows)


def whole_group(span: Span) -> Frame:
    return Frame("PARTITION")


def frame(span: Span, unit: Token, start: Bound, end: Bound = window_frames.CURRENT) -> Frame:
    return Frame(unit.keyword, start, end)


def current_row(span: Span) -> Bound:
    return window_frames.CURRENT


def unbounded(span: Span, side: Token) -> Bound:
    return Bound(f"UNBOUNDED {side.keyword}")


def frame_bound(span: Span, distance: Scalar, side: Token) -> Bound:
    if not (isinstance(distance, Literal) and isinstance(distance.value, Decimal | timedelta)):
        raise ParseError(
            "a frame's distance must be a number or a DURATION literal without months", distance.span or span
        )
    return Bound(side.keyword, distance.value)

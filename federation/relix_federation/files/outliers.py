"""Outliers: values that are bad only beside the others of their column, and only if they are few."""

from __future__ import annotations

from collections.abc import Sequence

from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import MAX_DIGITS
from relix_federation.decoding import texts

TOO_WIDE = f"does not fit in {MAX_DIGITS} digits beside the column's other numbers"


def are_few(misfits: int, values: int) -> bool:
    """Whether they are a minority, of at most three or of one value in ten."""
    return 2 * misfits < values and misfits <= max(3, values // 10)


def choose_scale(widths: Sequence[Sequence[int]]) -> int | None:
    """The scale that holds all but a few of a column's numbers; None if one holds them all, or none so many.

    Each of `widths` is a number of whole digits, a number of places, and how many numbers have those.
    """

    def count_too_wide(places: int) -> int:
        return sum(count for whole, scale, count in widths if scale > places or whole > MAX_DIGITS - places)

    best = min(range(MAX_DIGITS + 1), key=count_too_wide)
    left_out = count_too_wide(best)
    return best if left_out and are_few(left_out, sum(count for *_, count in widths)) else None


def is_too_wide(plain: Expr, scale: int) -> Expr:
    digits = {"whole": texts.whole_digits(plain), "places": texts.scale_digits(plain)}
    return fill("$whole > $most OR $places > $scale", most=MAX_DIGITS - scale, scale=scale, **digits)

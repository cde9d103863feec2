"""Argument coercion: turns the text and built expressions given to a Relation's methods into nodes."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, TypeVar

from relix.algebra.desugar.shorthands import AllColumns, aggregates_in, as_result
from relix.algebra.heading import Heading
from relix.algebra.node import Node, transform
from relix.algebra.relations import AggregateItem, Item, SortKey, clause_children
from relix.algebra.scalars import Ref, Scalar, constant
from relix.algebra.types import DURATION
from relix.algebra.values import parse_value
from relix.api.builders.expressions import Aggregation, Expression, Named, Ordering, check_name, node_of
from relix.errors import AnalysisError, ParseError, Span, expect
from relix.syntax.parser.parse import parse_aggregate, parse_group_result, parse_item, parse_scalar, parse_sort_key
from relix.syntax.render.renderer import render

N = TypeVar("N", bound=Node)

Value = str | Expression
Names = str | Iterable[str]
Order = Value | Ordering | Iterable[Value | Ordering]


def as_list(given: object) -> list[Any]:
    """Makes a list of one argument or several."""
    if given is None:
        return []
    # Going through either would drop half of what was meant.
    expect(not isinstance(given, Mapping | bytes), "give one name or expression, or a list of them", given)
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def flatten(given: Iterable[object]) -> list[Any]:
    """Flattens arguments that may also have come as lists."""
    return [each for part in given for each in as_list(part)]


def name(given: object) -> str:
    if isinstance(given, Expression) and isinstance(given.node, Ref):
        return ".".join(given.node.parts)
    return check_name(given)


def names(given: Names | None) -> tuple[str, ...]:
    return tuple(map(name, as_list(given)))


def whole_number(given: object, what: str, least: int = 0) -> int:
    try:
        number = operator.index(given)  # type: ignore[arg-type]
    except TypeError:
        number = None
    if number is None or isinstance(given, bool) or not least <= number < 2**63:
        raise AnalysisError(f"{what} must be a whole number of {least} or more, not {given!r}")
    return number


def seed(given: int | None) -> int | None:
    return None if given is None else whole_number(given, "seed")


def _column_named(given: object, heading: Heading) -> Ref | None:
    return Ref((given,)) if isinstance(given, str) and heading.position(given) is not None else None


def _resolve_dotted_names(built: N, heading: Heading) -> N:
    """Resolves `col("a.b")` to the column of just that name, if there is one."""

    def joined(node: Node) -> Node:
        dotted = isinstance(node, Ref) and len(node.parts) > 1 and _column_named(".".join(node.parts), heading)
        return dotted or node

    return transform(built, joined, clause_children) if any("." in each for each in heading.names) else built


def scalar(given: object, heading: Heading) -> Scalar:
    if isinstance(given, str):
        return _column_named(given, heading) or parse_scalar(given)
    return _resolve_dotted_names(node_of(given), heading)


def item(given: Value | Named, heading: Heading) -> Item:
    if isinstance(given, Named):
        return _resolve_dotted_names(given.node, heading)
    if isinstance(given, str) and not _column_named(given, heading):
        return parse_item(given)
    return Item(scalar(given, heading))


def aggregate(given: str | Aggregation, heading: Heading) -> AggregateItem:
    if isinstance(given, str):
        return parse_aggregate(given)
    if not isinstance(given, Aggregation):
        raise AnalysisError(f"`{given!r}` is not an aggregate", hint="call .sum(), .count() or the like on it")
    built = _resolve_dotted_names(given.node, heading)
    return built.replace(order=sort_keys(flatten(given._order), heading)) if given._order else built


def projected(given: Value | Named, heading: Heading) -> Item:
    """An item of π, which may be `*` or `Q.*`."""
    text = ".".join(given.node.parts) if isinstance(given, Expression) and isinstance(given.node, Ref) else given
    if isinstance(text, str) and re.fullmatch(r"(\w+\.)*\*", text) and not _column_named(text, heading):
        return Item(AllColumns(tuple(text.split(".")[:-1])))
    return item(given, heading)


def group_result(given: Value | Named | Aggregation, heading: Heading) -> Item:
    """An aggregate of γ, or an expression over some."""
    if isinstance(given, Aggregation):
        return as_result(aggregate(given, heading))
    found = parse_group_result(given) if isinstance(given, str) else item(given, heading)
    if not aggregates_in(found):
        hint = (
            "write SUM(…) or the like around it"
            if isinstance(given, str)
            else "call .sum(), .count() or the like on it"
        )
        raise AnalysisError(f"`{render(found)}` is not an aggregate", found.span, hint)
    return found


def sort_keys(given: Order, heading: Heading) -> tuple[SortKey, ...]:
    def key(each: Value | Ordering) -> SortKey:
        value = each.value if isinstance(each, Ordering) else each
        if isinstance(value, int) and not isinstance(value, bool) and 1 <= value <= len(heading.names):
            hint = f"for column {value}, write {heading.names[value - 1]!r}"
            raise AnalysisError("a sort key names a column, and does not count to it", hint=hint)
        if not isinstance(value, Named | Aggregation):
            expect(isinstance(value, str | Expression), 'a sort key is like "amount DESC" or desc("amount")', value)
        if isinstance(each, Ordering):
            return SortKey(scalar(each.value, heading), each.descending, each.nulls_first)
        if isinstance(each, str) and not _column_named(each, heading):
            return parse_sort_key(each)
        # With a span, it is known to have been given without a direction.
        text = render(found := scalar(each, heading))
        return SortKey(found, span=Span(text, 0, len(text)))

    keys = tuple(map(key, as_list(given)))
    if not keys:
        raise AnalysisError("give at least one sort key")
    return keys


def distance(given: object) -> Scalar:
    """Coerces a number or a duration: a Python value, Relix text, or ISO text such as `PT5M`."""
    if not isinstance(given, str):
        return node_of(given)
    if given.lstrip("+-").upper().startswith("P"):
        try:
            return constant(parse_value(DURATION, given))
        except ValueError as reason:
            raise ParseError(f"'{given}' is not a duration: {reason}") from None
    return parse_scalar(given)


def width(given: str | timedelta) -> str:
    return f"{given // timedelta(seconds=1)}s" if isinstance(given, timedelta) else check_name(given)


def storage_options(value: object) -> dict[str, str]:
    """Storage options as text. Their values are never shown, since they may be credentials."""
    given = {} if value is None else value
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise AnalysisError('storage_options is a dict, such as {"region": "eu-west-1"}')
    # fsspec keeps the endpoint and the region one level down.
    inner = given.get("client_kwargs")
    given = {**given, **inner, "client_kwargs": None} if isinstance(inner, Mapping) else given
    texts = {}
    for name, each in given.items():
        if not isinstance(each, str | int | float | None):
            raise AnalysisError(f"the storage option '{name}' takes a string, not a {type(each).__name__}")
        if each is not None:
            texts[name] = str(each).lower() if isinstance(each, bool) else str(each)
    return texts

"""The nodes of γ, its aggregates and its key sets. Each function is named for a grammar rule."""

from __future__ import annotations

import itertools
from decimal import Decimal
from typing import Any, NamedTuple

from relix.algebra.desugar.shorthands import AggregateValue, aggregates_in, as_result, build_group
from relix.algebra.operators.aggregates import PERCENTILES, SYNONYMS, KeySet, KeySets, aggregate_error
from relix.algebra.relations import AggregateItem, Item, Rel, SortKey
from relix.algebra.scalars import Arithmetic, Literal, Scalar
from relix.errors import ParseError, Span
from relix.syntax.lexer.tokens import Token

Keys = tuple[SortKey, ...]


class AggregateArguments(NamedTuple):
    """The contents of an aggregate's brackets."""

    distinct: bool = False
    arguments: tuple[Scalar, ...] = ()
    order: Keys = ()
    separator: Scalar | None = None
    star: bool = False


def all_rows(span: Span, distinct: bool | None) -> AggregateArguments:
    return AggregateArguments(bool(distinct), star=True)


def no_arguments(span: Span) -> AggregateArguments:
    return AggregateArguments()


def aggregated(span: Span, distinct: bool | None, *parts: Any) -> AggregateArguments:
    *arguments, order, separator = parts
    return AggregateArguments(bool(distinct), tuple(arguments), order or (), separator)


def tested(span: Span, distinct: bool | None, argument: Scalar) -> AggregateArguments:
    return AggregateArguments(bool(distinct), (argument,))


def optional(span: Span, part: object) -> object:
    return part


def aggregate(span: Span, called: AggregateItem, alias: str | None) -> AggregateItem:
    return called.replace(alias=alias, span=span)


def aggregate_value(span: Span, called: AggregateItem) -> Scalar:
    return AggregateValue(called, span=span)


def aggregate_call(
    span: Span, word: Token, inside: AggregateArguments, within: Keys | None, where: Scalar | None
) -> AggregateItem:
    written = word.keyword
    function = SYNONYMS.get(written, written)
    if inside.star != (function == "COUNT" and not inside.arguments):
        raise ParseError(f"only COUNT takes '*', not {written}" if inside.star else "COUNT needs '*' or a value", span)
    arguments, order = _normalise_arguments(word, inside, within)
    item = AggregateItem(function, arguments, None, inside.distinct, order, where, span=span)
    if message := aggregate_error(item):
        raise ParseError(message, span)
    return item


def _normalise_arguments(
    word: Token, inside: AggregateArguments, within: Keys | None
) -> tuple[tuple[Scalar, ...], Keys]:
    """Normalises the arguments and sort keys to those of the aggregate's canonical name."""
    written, arguments = word.keyword, inside.arguments
    if inside.separator and written != "GROUP_CONCAT":
        raise word.error(f"only GROUP_CONCAT takes a SEPARATOR, not {written}")
    if inside.order and (within or written == "LISTAGG"):
        raise word.error(f"{written} takes one ORDER BY, in WITHIN GROUP")
    if written == "GROUP_CONCAT" and not within:
        if len(arguments) != 1:
            raise word.error(
                f"GROUP_CONCAT takes 1 argument, not {len(arguments)}", "write the separator after SEPARATOR"
            )
        return (*arguments, inside.separator or Literal(",")), inside.order
    if written == "LISTAGG":
        if not 1 <= len(arguments) <= 2:
            raise word.error(f"LISTAGG takes 1 or 2 arguments, not {len(arguments)}")
        return (*arguments, Literal(""))[:2], within or ()
    if not within:
        return arguments, inside.order
    if SYNONYMS.get(written, written) == "MODE" and not arguments:
        return (within[0].value,), within
    if written not in PERCENTILES or len(arguments) != 1 or len(within) != 1:
        hint = (
            "write PERCENTILE_CONT(p) WITHIN GROUP (ORDER BY x), and likewise PERCENTILE_DISC(p), MODE() or LISTAGG(x)"
        )
        raise word.error(f"this {written} takes no such WITHIN GROUP", hint)
    (share,), (key,) = arguments, within
    if key.descending and written == "PERCENTILE_DISC":
        raise word.error("PERCENTILE_DISC takes no DESC")
    return (Arithmetic(Literal(Decimal(1)), "-", share, span=share.span) if key.descending else share, key.value), ()


def key_sets(span: Span, word: Token, keys: tuple[Item, ...]) -> KeySets:
    return KeySets(word.keyword, keys, span=span)


def grouping_sets(span: Span, *sets: KeySet) -> KeySets:
    return KeySets("GROUPING SETS", sets, span=span)


def key_set(span: Span, *keys: Item) -> KeySet:
    return KeySet(keys, span=span)


def group(span: Span, *parts: Any) -> Rel:
    entries = [as_result(each) if isinstance(each, AggregateItem) else each for each in parts[:-1]]
    keys = list(itertools.takewhile(lambda each: isinstance(each, KeySets) or not aggregates_in(each), entries))
    return build_group(parts[-1], keys, entries[len(keys) :], span)

"""The nodes of relational operators. Each function is named for a grammar rule, and gets its span and its parts."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any, TypeVar

from relix.algebra import relations as r
from relix.algebra.desugar.forms import UsingJoin
from relix.algebra.desugar.shorthands import AllColumns, ParameterLimit
from relix.algebra.operators import analytics as a
from relix.algebra.operators.diffs import Diff
from relix.algebra.operators.subqueries import LateralQuery, Subquery
from relix.algebra.relations import Rel
from relix.algebra.scalars import Literal, Parameter, Ref, Scalar, constant
from relix.errors import ParseError, Span, did_you_mean
from relix.syntax.lexer.keywords import CANONICAL
from relix.syntax.lexer.tokens import Token

Names = tuple[str, ...]
Keys = tuple[r.SortKey, ...]
Count = int | Parameter
C = TypeVar("C", int, Count)

_ARGUMENTS = ("no arguments", "1 argument", "2 arguments")
_JOINS_BY_NAME = {"⋈": r.NaturalJoin, "÷": r.Divide, "∘": r.Compose}


def expect_keyword(token: Token, choices: Collection[str], what: str) -> str:
    """Checks that a word is one of `choices`, and gives its keyword."""
    if token.keyword not in choices:
        hint = did_you_mean(token.value, choices) or "use one of " + ", ".join(choices)
        raise token.error(f"'{token.value}' is not {what}", hint)
    return token.keyword


def _glyph(token: Token) -> str:
    return CANONICAL.get(token.keyword, token.keyword) or token.kind


def relation_name(span: Span, parts: Names) -> Rel:
    return r.Name(parts, span=span)


def table_call(span: Span, parts: Names, arguments: tuple[Scalar, ...]) -> Rel:
    return r.TableCall(parts, arguments, span=span)


def unit(span: Span) -> Rel:
    return r.Truth(True, span=span)


def empty(span: Span) -> Rel:
    return r.Truth(False, span=span)


def set_operations(span: Span, result: Rel, *rest: Any) -> Rel:
    """`rest` is an operator, an operand, and so on. A run of ∪ or of ⊎ becomes one node, made once."""
    steps = zip(rest[::2], rest[1::2], strict=True)
    for glyph, run in itertools.groupby(steps, lambda step: None if callable(step[0]) else _glyph(step[0])):
        if glyph is None:
            for make, operand in run:
                result = make(result, operand)
            continue
        kind = r.SetKind(glyph)
        chains = kind in (r.SetKind.UNION, r.SetKind.UNION_ALL)
        for group in [list(run)] if chains else [[step] for step in run]:
            result = r.SetOperation(kind, (result, *(operand for _, operand in group)), span=group[0][0].span)
    return result


def diff_by(
    span: Span, sign: Token, by: Token, opening: Token, keys: Names, closing: Token
) -> Callable[[Rel, Rel], Rel]:
    if sign.keyword != "DIFF":
        raise by.error(f"{sign.text} takes no BY", "to compare two relations by key, write DIFF BY")
    return lambda old, new: Diff(old, new, keys, span=sign.span)


def join(span: Span, left: Rel, sign: Token, right: Rel) -> Rel:
    if _glyph(sign) == "×":
        return r.Join(left, right, r.JoinKind.PRODUCT, span=sign.span)
    return _JOINS_BY_NAME[_glyph(sign)](left, right, span=sign.span)


def conditional(span: Span, left: Rel, sign: Token, condition: Scalar, right: Rel) -> Rel:
    return r.Join(left, right, r.JoinKind(_glyph(sign)), condition, span=sign.span)


def using_join(span: Span, left: Rel, sign: Token, columns: Names, right: Rel) -> Rel:
    glyph = _glyph(sign).replace("⋈", "⨝")
    if glyph not in "⨝⟕⟖⟗⋉▷":
        raise sign.error(f"{sign.text} takes no USING")
    return UsingJoin(left, right, r.JoinKind(glyph), columns, span=sign.span)


def asof_join(
    span: Span, left: Rel, inner: bool | None, condition: Scalar, within: Scalar | None, ties: Token | None, right: Rel
) -> Rel:
    first = ties is not None and expect_keyword(ties, ("FIRST", "LAST"), "a choice for TIES") == "FIRST"
    return a.AsOfJoin(left, right, condition, bool(inner), within, first, span=span)


def interval_join(span: Span, left: Rel, word: Token, ls: Ref, le: Ref, rs: Ref, re: Ref, right: Rel) -> Rel:
    relation = expect_keyword(word, a.ALLEN_RELATIONS, "a relation between intervals")
    return a.IntervalJoin(left, right, relation, ls, le, rs, re, span=word.span)


def lateral(span: Span, left: Rel, outer: bool | None, called: r.TableCall) -> Rel:
    return r.Lateral(left, called.parts, called.arguments, outer=bool(outer), span=called.span)


def lateral_query(span: Span, left: Rel, outer: bool | None, body: Rel) -> Rel:
    return LateralQuery(left, Subquery(body, span=body.span), bool(outer), span=body.span)


def select(span: Span, where: Scalar, source: Rel) -> Rel:
    return r.Select(source, where, span=span)


def item(span: Span, value: Scalar, alias: str | None) -> r.Item:
    return r.Item(value, alias, span=span)


def project(span: Span, items: tuple[r.Item, ...], source: Rel) -> Rel:
    return r.Project(source, items, span=span)


def all_columns(span: Span, qualifier: Names = ()) -> r.Item:
    return r.Item(AllColumns(qualifier, span=span), span=span)


def rename(span: Span, name: str, source: Rel) -> Rel:
    return r.Rename(source, name, span=span)


def rename_columns(span: Span, name: str | None, columns: Names, source: Rel) -> Rel:
    return r.Rename(source, name, columns, span=span)


def rename_pairs(span: Span, name: str | None, pairs: tuple[tuple[str, str], ...], source: Rel) -> Rel:
    return r.Rename(source, name, pairs=pairs, span=span)


def distinct(span: Span, source: Rel) -> Rel:
    return r.Distinct(source, span=span)


def ascending(span: Span, value: Scalar, nulls: Token | None) -> r.SortKey:
    first = nulls is not None and expect_keyword(nulls, ("FIRST", "LAST"), "a place for NULLS") == "FIRST"
    return r.SortKey(value, nulls_first=first, span=span)


def descending(span: Span, value: Scalar, nulls: Token | None) -> r.SortKey:
    return ascending(span, value, nulls).replace(descending=True)


def sort(span: Span, keys: Keys, source: Rel) -> Rel:
    return r.Sort(source, keys, span=span)


def _count_and_offset(first: C, second: C | None) -> tuple[C, C | int]:
    return (first, 0) if second is None else (second, first)


def limit(span: Span, first: Count, second: Count | None, ties: bool | None, source: Rel) -> Rel:
    count, skipped = _count_and_offset(first, second)
    return fetch(span, skipped, count, ties, source)


def limit_offset(span: Span, count: Count, skipped: Count, source: Rel) -> Rel:
    return fetch(span, skipped, count, False, source)


def offset(span: Span, skipped: Count, source: Rel) -> Rel:
    return fetch(span, skipped, r.EVERY_ROW, False, source)


def fetch(span: Span, skipped: Count | None, count: Count | None, ties: bool | None, source: Rel) -> Rel:
    count = 1 if count is None else count
    if ties and not isinstance(source, r.Sort):
        raise ParseError(
            "WITH TIES needs a τ as its input, to tell which rows tie", span, "write λ 3 WITH TIES (τ a (R))"
        )
    if isinstance(count, Parameter) or isinstance(skipped, Parameter):
        given = (each if isinstance(each, Parameter) else constant(each or 0) for each in (count, skipped))
        return ParameterLimit(source, next(given), next(given), bool(ties), span=span)
    if ties and isinstance(source, r.Sort):
        return a.TiedLimit(source.input, count, skipped or 0, source.keys, span=span)
    return r.Limit(source, count, skipped or 0, span=span)


def unnest(span: Span, outer: bool | None, column: str, ordinality: str | None, source: Rel) -> Rel:
    return r.Unnest(source, column, bool(outer), ordinality, span=span)


def for_all(span: Span, keys: Names | None, where: Scalar, source: Rel) -> Rel:
    return r.ForAll(source, keys or (), where, span=span)


def per(span: Span, names: Names | None) -> Names:
    return names or ()


def top(
    span: Span, first: int, second: int | None, ties: bool | None, order: Keys, keys: Names | None, source: Rel
) -> Rel:
    return a.Top(source, *_count_and_offset(first, second), order, keys or (), bool(ties), span=span)


def window(
    span: Span, word: Token, arguments: tuple[Scalar, ...], order: Keys, keys: Names, name: str, source: Rel
) -> Rel:
    function = expect_keyword(word, a.WINDOW_FUNCTIONS, "a window function")
    fewest, most = a.WINDOW_FUNCTIONS[function]
    if not fewest <= len(arguments) <= most:
        wanted = f"{fewest} to {most} arguments" if fewest < most else _ARGUMENTS[most]
        raise word.error(f"{function} takes {wanted}, not {len(arguments)}")
    return a.Window(source, function, arguments, order, keys, name, span=span)


def sessionize(span: Span, column: str, gap: Scalar, keys: Names, name: str, source: Rel) -> Rel:
    return a.Sessionize(source, column, gap, keys, name, span=span)


def downsample(span: Span, column: str, width: Token, word: Token, keys: Names, rows: int | None, source: Rel) -> Rel:
    if not width.value.strip():
        raise width.error("DOWNSAMPLE's width is blank", "write it like '5m'")
    if rows == 0:
        raise ParseError("DOWNSAMPLE needs FOR 1 ROWS or more", span)
    function = expect_keyword(word, a.PLAIN_AGGREGATES, "an aggregate that DOWNSAMPLE takes")
    return a.Downsample(source, column, width.value, function, keys, rows, span=span)


def pivot(span: Span, value: str, key: str, keys: Names, source: Rel) -> Rel:
    return a.Pivot(source, value, key, keys, span=span)


def unpivot(span: Span, columns: Names, name: str, value: str, source: Rel) -> Rel:
    return a.Unpivot(source, columns, name, value, span=span)


def unpivot_all(span: Span, name: str, value: str, source: Rel) -> Rel:
    return a.Unpivot(source, (), name, value, span=span)


def sample(span: Span, probability: Literal, seed: int | None, source: Rel) -> Rel:
    assert isinstance(probability.value, Decimal)
    return a.Sample(source, probability.value, seed, span=span)


def shuffle(span: Span, seed: int | None, source: Rel) -> Rel:
    return a.Shuffle(source, seed, span=span)


def reservoir_sample(span: Span, count: int, seed: int | None, source: Rel) -> Rel:
    return a.ReservoirSample(source, count, seed, span=span)

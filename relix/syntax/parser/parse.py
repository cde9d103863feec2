"""The parser's entry points: each takes text and gives a tree."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from relix.algebra.operators.aggregates import KeySets
from relix.algebra.operators.in_engine import Constraint
from relix.algebra.operators.window_frames import Frame
from relix.algebra.relations import AggregateItem, Item, Rel, SortKey
from relix.algebra.scalars import Scalar
from relix.algebra.statements import Env, Namespace, Statement
from relix.algebra.types import Type
from relix.errors import ParseError, ScriptError
from relix.syntax.lexer.tokens import Token, tokenize
from relix.syntax.parser.lalr_driver import LalrDriver


@dataclass(frozen=True)
class InvalidStatement:
    """A statement that does not parse, and the names that it seems to declare: two, if a `;` is missing."""

    error: ScriptError
    names: tuple[str, ...] = ()
    imports: bool = False


def parse_script(text: str, file: str | None = None) -> tuple[Statement, ...]:
    """A script's statements. `file` is what errors call it."""
    statements = []
    for each in read_statements(text, file):
        if isinstance(each, InvalidStatement):
            raise each.error
        statements.append(each)
    return tuple(statements)


def read_statements(text: str, file: str | None = None) -> Iterator[Statement | InvalidStatement]:
    """Each statement of a script, or what is wrong with it. After an error, reading goes on behind the next `;`."""
    earlier: set[type] = set()
    for tokens in _split(tokenize(text, file, script=True)):
        try:
            statement: Statement = LalrDriver(tokens, "statement").run()
        except ParseError as error:
            yield InvalidStatement(error, _declared_names(tokens), any(token.keyword == "IMPORT" for token in tokens))
            continue
        if isinstance(statement, Namespace) and earlier:
            yield InvalidStatement(ParseError("namespace must be the script's first statement", statement.span))
        elif isinstance(statement, Env) and earlier - {Namespace}:
            yield InvalidStatement(
                ParseError("env must come once, before every statement but namespace", statement.span)
            )
        else:
            yield statement
        earlier.add(type(statement))


def _split(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for index, token in enumerate(tokens):
        if token.kind == ";":
            yield [*tokens[start : index + 1], tokens[-1]]
            start = index + 1
    if start < len(tokens) - 1:
        yield tokens[start:]


def _declared_names(tokens: list[Token]) -> tuple[str, ...]:
    pairs = list(itertools.pairwise(tokens))
    names = [token.value for token, after in pairs if after.kind == ":="]
    names += [token.value for before, token in pairs if before.keyword in ("SOURCE", "CONNECTION", "DEF")]
    # If its opening is misspelt, the name is one of the first two words.
    return (*names, *(token.value for token in tokens[:2]))


def parse_relation(text: str, file: str | None = None) -> Rel:
    return cast(Rel, _parse(text, "relation", file))


def parse_scalar(text: str) -> Scalar:
    """A value, or a predicate."""
    return cast(Scalar, _parse(text, "scalar"))


def parse_item(text: str) -> Item:
    return cast(Item, _parse(text, "lone_item"))


def parse_sort_key(text: str) -> SortKey:
    return cast(SortKey, _parse(text, "sort_key"))


def parse_aggregate(text: str) -> AggregateItem:
    return cast(AggregateItem, _parse(text, "aggregate"))


def parse_group_key(text: str) -> Item | KeySets:
    return cast(Item | KeySets, _parse(text, "group_key"))


def parse_group_result(text: str) -> Item:
    """An aggregate, or an expression over some."""
    return cast(Item, _parse(text, "group_result"))


def parse_frame(text: str) -> Frame:
    return cast(Frame, _parse(text, "frame"))


def parse_constraints(text: str) -> tuple[Constraint, ...]:
    """What follows SUBJECT TO."""
    return cast(tuple[Constraint, ...], _parse(text, "constraints"))


def parse_type(text: str) -> Type:
    return cast(Type, _parse(text, "type"))


def _parse(text: str, start: str, file: str | None = None) -> object:
    return LalrDriver(tokenize(text, file, script=False), start).run()

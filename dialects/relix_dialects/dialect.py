"""The dialect interface: translate a portable query exactly, or decline it."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NoReturn

from relix_dialects.checkpoints import checkpoint
from relix_dialects.limits import Limits, Measure
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, is_typed, operation, type_of
from relix_dialects.stored import Json, StoredColumn
from relix_dialects.types import IN_MICROSECONDS, Converted, Plain, ValueType, kind_of

LOCAL_TYPES: dict[ValueType, str] = {
    Plain.TIMESTAMPTZ: "offset with an instant",
    Plain.DURATION_MONTHS: "calendar months that it is known to compute on exactly",
}


class Declined(Exception):
    """The backend cannot compute this exactly. The message is the reason that `explain()` prints."""


# Given a portable node and a copy of its `args` whose nodes are already translated.
Translation = Callable[[Expr, dict[str, Any]], Any]
Translations = Mapping[type[Expr] | Op, Translation]

# What has been translated so far, by id. It holds each node too, so that the id stays that node's.
Memo = dict[int, tuple[Expr, Any]]


def decline(reason: str) -> Translation:
    def translation(node: Expr, parts: dict[str, Any]) -> NoReturn:
        raise Declined(reason)

    return translation


class Dialect(ABC):
    """A table of translations. A node with no entry is declined, so translating it tests whether it can be pushed."""

    name: ClassVar[str]  # as people write it, for reasons
    translations: ClassVar[Translations]
    # Whether queries are lowered for it as for the local engine.
    is_duckdb: ClassVar[bool] = False
    # The physical types that it is never sent, each with what it lacks.
    lacks: ClassVar[Mapping[ValueType, str]] = LOCAL_TYPES | dict.fromkeys(IN_MICROSECONDS, "nanoseconds")
    # A query that is larger is declined.
    limits: ClassVar[Limits] = {}

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        """The type of a stored column in a query, under the heading that was `declared` for it, if any."""
        if declared in (None, Plain.ANY) or kind_of(declared) == kind_of(column.type):
            return column.type
        return Converted(column.type, declared, label)

    def json_type(self, column: StoredColumn) -> Json | None:
        """The type of a column that `reads_as` ANY, if paths can be followed into it."""
        return None

    def for_server(self, server: str) -> Dialect:
        """The dialect for the kind of server that a table's catalog entry came from, where it serves several."""
        return self

    def measured(self) -> Dialect:
        """The dialect for a retry, after a number did not fit. It declines what could overflow in the source."""
        return self

    def without(self, operations: Iterable[type[Expr] | Op], reason: str) -> Dialect:
        """This dialect, but that it declines these operations."""
        narrowed = copy.copy(self)
        withheld = {each: decline(reason) for each in operations if each in self.translations}
        vars(narrowed)["translations"] = {**self.translations, **withheld}
        return narrowed

    def translate(self, root: Expr, memo: Memo) -> Any:
        """The translation of a portable node, or Declined. Nodes in `memo` are not translated again."""
        stack = [(root, False)]
        while stack:
            node, ready = stack.pop()
            if id(node) in memo:
                continue
            if ready:
                checkpoint()
                if self.lacks and is_typed(node) and type(type_ := type_of(node)) is Plain and type_ in self.lacks:
                    raise Declined(f"{self.name} holds no {self.lacks[type_]}")
                parts = {key: _translate_argument(value, memo) for key, value in node.args.items()}
                memo[id(node)] = node, self.translate_node(node, parts)
            else:
                stack.append((node, True))
                stack.extend((child, False) for child in node.iter_expressions())
        return memo[id(root)][1]

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        key = operation(node)
        if key not in self.translations:
            raise Declined(f"{self.name} cannot compute {key if isinstance(key, str) else node.key} exactly")
        return self.translations[key](node, parts)

    @abstractmethod
    def measurer(self) -> Callable[[Any], Mapping[Measure, int]]:
        """A function that gives the size of a translated query. It may remember the parts that it has seen."""

    @abstractmethod
    def text(self, query: Expr, memo: Memo) -> str:
        """A whole portable query as the native text that a connector runs, on one line."""


def _translate_argument(value: Any, memo: Memo) -> Any:
    if type(value) is list:
        return [_translate_argument(each, memo) for each in value]
    return memo[id(value)][1] if isinstance(value, Expr) else value

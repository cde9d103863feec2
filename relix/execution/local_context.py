"""Lowering for DuckDB, where rows can be stored and looked at between operators."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from sqlglot import exp

from relix.algebra.heading import Heading
from relix.algebra.node import postorder
from relix.errors import QueryExecutionError
from relix.execution.crossing import table_over
from relix.lowering.block import Block, is_placeholder, statement, wrap
from relix.lowering.context import Context, NeedsStage
from relix.lowering.relations.grouping import greatest, unnamed
from relix.lowering.relations.rows import is_risky
from relix.lowering.relations.tables import local_table
from relix_dialects import portable as sql
from relix_dialects.dialect import Memo
from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.portable import Expr, facts, operation, type_of
from relix_dialects.types import ListOf, Plain
from relix_federation.local import Workspace

_FAR_TOO_MANY_DIGITS = 1000
_SEPARATOR = "\x1f"

# Told the operator, the rows and the seconds whenever something is stored.
OnStore = Callable[[str, int, float], None]


class LocalContext(Context):
    local = True

    def __init__(self, now: datetime, workspace: Workspace, careful: bool, on_store: OnStore) -> None:
        super().__init__(now)
        self.workspace = workspace
        self.careful = careful
        # The operator being lowered, and whether its inputs are stored so that they can be measured.
        self.operator = ""
        self.staged = False
        self._on_store = on_store
        self._memo: Memo = {}

    def text(self, query: Expr) -> str:
        return DUCKDB.text(query, self._memo)

    def rows(self, query: Expr) -> list[tuple[Any, ...]]:
        return self.workspace.connection.execute(self.text(query)).fetchall()

    def store(self, block: Block) -> tuple[Callable[[], Block], int]:
        """Keeps a block's rows. Gives a function that reads them, and their number."""
        started = time.perf_counter()
        everything = (*block.values, *block.hidden.values())
        kept = [index for index, value in enumerate(everything) if not is_placeholder(value)]
        working = block.but(heading=unnamed(len(everything)), values=everything, hidden={})
        table, count = self.workspace.store(DUCKDB.spell(statement(self, working, kept), self._memo))
        self._on_store(self.operator, count, time.perf_counter() - started)
        rows = table_over(table, [type_of(everything[index]) for index in kept], stored=True)

        def read() -> Block:
            found = local_table(
                self, rows, working.heading, kept, ordered=block.natural or bool(block.order), stored=True
            )
            width = len(block.values)
            hidden = dict(zip(block.hidden, found.values[width:], strict=True))
            return found.but(heading=block.heading, values=found.values[:width], hidden=hidden)

        return read, count

    def settled(self, block: Block) -> Block:
        if block.correlated:
            raise QueryExecutionError(
                "PIVOT cannot make other columns for each row of a LATERAL; put it above the LATERAL"
            )
        unchanged = block.is_plain and not block.where and not block.joins and not is_risky(block.values)
        return block if block.stored and unchanged else self.store(block)[0]()

    def digits_in(self, text: Expr) -> tuple[int, int] | None:
        closed = _with_variables_bound(text)
        if closed is None or facts(closed).volatile:
            return None
        tables = {node.table for node in _parts(closed) if type(node) is exp.Column}
        if len(tables) > 1 or any(self.aliased[alias].correlated for alias in tables):
            return None
        if tables and not self.staged:
            raise NeedsStage
        source = self.aliased[tables.pop()] if tables else Block(Heading(), ())
        # Guards are not in force here, so a value that fails counts as none.
        value = sql.call("attempt", Plain.STRING, closed)
        if any(operation(node) == "join_texts" for node in _parts(closed)):
            texts = sql.call("split_text", ListOf(Plain.STRING), value, sql.literal(_SEPARATOR))
            value = sql.call("elements", Plain.STRING, texts, constant=False)
        inner = source.but(heading=unnamed(1), values=(value,), order=(), natural=False, hidden={})
        return self._most_digits(inner)

    def _most_digits(self, texts: Block) -> tuple[int, int]:
        block = wrap(self, texts)
        (text,) = block.values
        most = tuple(greatest(sql.call(name, Plain.FLOAT, text)) for name in ("whole_digits", "scale_digits"))
        numeric = sql.call("is_numeric_text", Plain.BOOLEAN, text)
        (row,) = self.rows(statement(self, block.but(heading=unnamed(2), values=most, where=(numeric,), group=())))
        whole, scale = (int(min(max(each or 0, 0), _FAR_TOO_MANY_DIGITS)) for each in row)
        return max(whole, scale == 0), scale


def _parts(root: Expr) -> list[Expr]:
    return list(postorder(root, lambda node: node.iter_expressions()))


def _with_variables_bound(value: Expr) -> Expr | None:
    """The text `value` with its variables bound, if they can be. Over an array it is every such text, joined."""
    while True:
        parts = _parts(value)
        bound = {node.meta["variable"] for node in parts if operation(node) in ("let", "each", "those")}
        free = [node for node in parts if operation(node) == "variable" and node.meta["variable"] not in bound]
        if not free:
            return value
        # The latest first, since what it stands for may use the earlier ones.
        latest = max(free, key=lambda node: int(node.meta["variable"][1:]))
        if "stands_for" in latest.meta:
            value = sql.binding("let", Plain.STRING, latest.meta["stands_for"], latest, value)
        elif "element_of" in latest.meta:
            texts = sql.binding("each", ListOf(Plain.STRING), latest.meta["element_of"], latest, value)
            value = sql.call("join_texts", Plain.STRING, texts, sql.literal(_SEPARATOR))
        else:
            return None

"""Where tracing stops: tables, and the results of operators that have no rule for annotations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from relix.algebra.relations import Name, TableCall
from relix.analysis.labels import op_of
from relix.lowering.block import Block, count_rows, wrap
from relix.lowering.relations.grouping import greatest, least
from relix.lowering.scalars import nested
from relix.lowering.scalars.display import display
from relix.lowering.scalars.mixed import only
from relix.operators.host import Host
from relix.operators.numbered_rows import working
from relix.planning.steps import Step
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, type_of
from relix_dialects.types import MapOf, Plain


@dataclass(frozen=True)
class Leaf:
    label: str
    rows: int
    first_id: int  # the rows of all leaves are numbered through, in the order that the leaves are met
    _read: Callable[[], Block]

    def read(self) -> tuple[Block, Expr]:
        """The rows, and the position of each from 0."""
        block = self._read()
        return block, block.order[0].value


def read_leaf(host: Host, step: Step, first_id: int) -> Leaf:
    block = host.lower(step)
    rows = _count_in_place(host, block) if step.table else None
    if rows is not None:
        host.check_rows(rows)
        return Leaf(_label(step), rows, first_id, lambda: wrap(host.context, block))
    # Rows that have no order are numbered as they come.
    stored = host.store(block if block.order else block.but(natural=True))
    return Leaf(_label(step), stored.rows, first_id, stored.read)


def _count_in_place(host: Host, table: Block) -> int | None:
    """The size of a table that needs no copy: it can be read again, and its rows are numbered from 0 already."""
    if not table.stored or not table.order:
        return None
    position = table.order[0].value
    rows, first, last = summary_of(host, table, count_rows(), least(position), greatest(position))
    return rows if (first, last) == (0, rows - 1) else None


def summary_of(host: Host, block: Block, *aggregates: Expr) -> list[int]:
    return [each[0].as_py() for each in host.to_arrow(working(block, aggregates).unordered().but(group=())).arrays]


def _label(step: Step) -> str:
    if isinstance(step.node, Name):
        return ".".join(step.node.parts)
    return "RelationFunctionCall" if isinstance(step.node, TableCall) else op_of(step.node)


def weight_of(block: Block, column: str | None) -> Expr | None:
    """Each row's weight, NULL where it has none; or None if no row can have one."""
    position = None if column is None else block.heading.position(column)
    if position is None:
        return None
    number = only(block.values[position], "number")
    if type_of(number) is Plain.FLOAT:
        # NaN is the one double that is above infinity.
        infinite = sql.call("infinity", Plain.FLOAT)
        return sql.case(Plain.FLOAT, [(sql.test(exp.LTE, number, infinite), number)])
    return None if type_of(number) is Plain.NULL else number


def columns_as_text(block: Block) -> Expr:
    """A struct of each row's display texts, sorted by name. A schema-on-read row shows only the fields that it has."""
    named = sorted(zip(block.heading.names, block.values, strict=True), key=lambda pair: pair[0])
    texts = [(name, sql.null(Plain.STRING) if type_of(v) is Plain.NULL else display(v)) for name, v in named]
    if not any(key[0] == "present" for key in block.hidden):
        return nested.struct(texts)
    entries = []
    for name, text in texts:
        entry, has = nested.entry(sql.literal(name), text), block.hidden.get(("present", name.lower()))
        entries.append(entry if has is None else sql.case(type_of(entry), [(has, entry)]))
    return nested.those(sql.call("array", MapOf(Plain.STRING), *entries), sql.is_not_null)

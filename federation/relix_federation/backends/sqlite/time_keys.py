"""Keys that are times. SQLite holds them as text, and programs spell one time in several ways."""

from __future__ import annotations

from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.sql import cast, function, infix, number, string
from relix_federation.core.writing.statements import Statements, column_of, table_at


def respell_staged_keys(statements: Statements, stage_path: tuple[str, ...]) -> str | None:
    """The UPDATE that gives each staged key the spelling of the target's equal one. None if no key is a time."""
    load = statements.load
    keys = {f"c{each}": load.target_columns[each] for each in load.keys}
    times = [name for name, column in keys.items() if column.kind in ("timestamp", "time")]
    if not times or not load.exists:
        return None
    stage = table_at(stage_path, "s")
    stored, matches = exp.select().from_(table_at(load.path, "t")), []
    for name, column in keys.items():
        own, staged = column_of("t", column.name), column_of("s", name)
        stored = stored.select(exp.alias_(own, name))
        if name not in times:
            matches.append(infix(exp.Collate, column_of("m", name), exp.Var(this="BINARY")).eq(staged))
            continue
        for suffix, part in (("_second", _second), ("_fraction", _fraction)):
            stored = stored.select(exp.alias_(part(own), name + suffix))
            matches.append(column_of("m", name + suffix).eq(part(staged)))
        if column.kind == "timestamp":
            # An offset moves the date by a day at most. After the year 9999 there is no date, and "A" is above any.
            first, last = (exp.select(function(each, staged)).from_(stage).subquery() for each in ("MIN", "MAX"))
            end = function("COALESCE", function("DATE", last, string("+2 days")), string("A"))
            stored = stored.where(own.between(function("DATE", first, string("-1 day")), end))
    # A LIMIT has the subquery stored, and so indexed for the join.
    source = exp.From(this=stored.limit(number(2**62)).subquery("m"))
    sets = [exp.column(name).eq(column_of("m", name)) for name in times]
    where = exp.Where(this=exp.and_(*matches))
    return statements.text(exp.Update(this=stage, expressions=sets, from_=source, where=where))


def _second(text: Expr) -> Expr:
    return function("STRFTIME", string("%s"), text.copy())


def _fraction(text: Expr) -> Expr:
    """SQLite's own functions keep only milliseconds. The cast stops at an offset."""
    point = function("INSTR", infix(exp.DPipe, text.copy(), string(".")), string("."))
    return cast(function("SUBSTR", text.copy(), point), "REAL")

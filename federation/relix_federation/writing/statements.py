"""The SQL of a load, which is alike for every server: rows wait in a temporary table, and then move in one step."""

from __future__ import annotations

import copy
import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import ErrorLevel, exp

from relix_dialects.portable import Expr, identifier
from relix_federation.errors import SourceError
from relix_federation.writing.load import Load, Mode

# Runs one statement, and gives its rows if it has any.
Execute = Callable[[str], Sequence[Sequence[Any]]]


def table_at(path: Sequence[str], alias: str | None = None) -> exp.Table:
    parts = dict(zip(("this", "db", "catalog"), map(identifier, path[::-1]), strict=False))
    return exp.Table(**parts, alias=exp.TableAlias(this=identifier(alias)) if alias else None)


def cascade_refusal(referrer: str) -> SourceError:
    return SourceError(f"replacing its rows would change those of '{referrer}', which refer to them; use upsert")


def update_refusal(referrer: str) -> SourceError:
    return SourceError(
        f"updating its rows would change those of '{referrer}', which refer to them; "
        "leave out the columns that its foreign key needs, or make them the keys"
    )


def trigger_refusal(other: str | None) -> SourceError:
    """`other` is the table that would be changed, if the server tells."""
    table = f"'{other}'" if other else "another table"
    return SourceError(f"deleting its rows makes a trigger or a rule delete or update rows of {table}; use upsert")


class Statements:
    """`exact` gives a text column in a form that compares by its characters, whatever its collation."""

    def __init__(self, load: Load, dialect: str, exact: Callable[[Expr], Expr]) -> None:
        self._load, self._dialect, self._exact = load, dialect, exact
        self._stage = (f"relix_{uuid.uuid4().hex[:12]}",)
        self._positions = range(len(load.slots))

    def to(self, load: Load) -> Statements:
        """For the same staged rows."""
        other = copy.copy(self)
        other._load = load
        return other

    def text(self, statement: Expr) -> str:
        return statement.sql(self._dialect, unsupported_level=ErrorLevel.RAISE)

    @property
    def stage(self) -> str:
        return self.text(table_at(self._stage))

    @property
    def target(self) -> str:
        return self.text(table_at(self._load.path))

    @property
    def target_with_columns(self) -> str:
        return self.text(self._into())

    @property
    def deletion(self) -> str:
        return self.text(exp.Delete(this=table_at(self._load.path)))

    def create_table(self) -> str:
        """An upsert's keys are its primary key."""
        slots = self._load.slots
        parts: list[Expr] = [
            exp.ColumnDef(this=identifier(each.name), kind=exp.DataType(this=exp.DType.USERDEFINED, kind=each.native))
            for each in slots
        ]
        if self._load.keys:
            parts.append(exp.PrimaryKey(expressions=[identifier(slots[each].name) for each in self._load.keys]))
        return self.text(exp.Create(kind="TABLE", this=exp.Schema(this=table_at(self._load.path), expressions=parts)))

    def create_stage(self, like_target: bool) -> str:
        """Its columns are c0, c1, …, of the target's own types if it is `like_target`, or else of the slots' types."""
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        if not like_target:
            types = [exp.DataType(this=exp.DType.USERDEFINED, kind=each.native) for each in self._load.slots]
            columns = [exp.ColumnDef(this=identifier(f"c{i}"), kind=each) for i, each in enumerate(types)]
            schema = exp.Schema(this=table_at(self._stage), expressions=columns)
            return self.text(exp.Create(kind="TABLE", this=schema, properties=temporary))
        named = [exp.alias_(self._own(i), identifier(f"c{i}")) for i in self._positions]
        empty = exp.select(*named).from_(table_at(self._load.path, "t")).limit(0)
        return self.text(exp.Create(kind="TABLE", this=table_at(self._stage), expression=empty, properties=temporary))

    def staged_rows(self) -> exp.Select:
        named = (exp.alias_(_staged(i), identifier(self._load.slots[i].name)) for i in self._positions)
        return exp.select(*named).from_(table_at(self._stage, "s"))

    def check_keys(self, execute: Execute) -> None:
        if not self._load.keys:
            return
        keys = [_staged(each) for each in self._load.keys]
        texts = [self._exact(_staged(each)) for each in self._load.keys if self._load.slots[each].kind == "string"]
        repeats = exp.GT(this=exp.Count(this=exp.Star()), expression=exp.Literal.number(1))
        query = exp.select(*keys).from_(table_at(self._stage, "s")).group_by(*keys, *texts).having(repeats).limit(1)
        for row in execute(self.text(query)):
            raise repeated_key([self._load.slots[each].name for each in self._load.keys], row)

    def check_emptied(self, execute: Execute) -> None:
        """After the deletion."""
        if execute(self.text(exp.select("1").from_(table_at(self._load.path)).limit(1))):
            raise SourceError("a trigger or a rule keeps rows in it when they are deleted; use upsert")

    def matched_rows(self, *values: Expr) -> exp.Select:
        """A query of the target's rows, as `t`, that an upsert updates."""
        rows = exp.select(*values).from_(table_at(self._stage, "s"))
        return rows.join(table_at(self._load.path, "t"), on=self._matches())

    def changes(self, column: str, execute: Execute) -> bool:
        """Whether an upsert gives a column of the target another value in some row."""
        for position, slot in enumerate(self._load.slots):
            if slot.name.lower() == column.lower() and position not in self._load.keys:
                sides = self._own(position), _staged(position)
                old, new = map(self._exact, sides) if slot.kind == "string" else sides
                differing = self.matched_rows(exp.Literal.number(1)).where(exp.NullSafeNEQ(this=old, expression=new))
                return bool(execute(self.text(differing.limit(1))))
        return False

    def moves(self) -> list[str]:
        """What takes the staged rows into a table that exists, inside one transaction."""
        load, rows = self._load, self.staged_rows()
        before = [self.deletion] if load.mode is Mode.REPLACE else []
        if load.mode is Mode.UPSERT and load.exists:
            before = list(map(self.text, self._updates()))
            absent = exp.Is(this=self._own(load.keys[0]), expression=exp.Null())
            rows = rows.join(table_at(load.path, "t"), on=self._matches(), join_type="left").where(absent)
        statements = [*before, self.text(exp.Insert(this=self._into(), expression=rows))]
        if self._dialect == "sqlite":
            # A table may say to drop the rows that break its constraints. sqlglot has no UPDATE OR ABORT.
            return [re.sub(r"\A(INSERT|UPDATE)", r"\1 OR ABORT", each) for each in statements]
        return statements

    def _updates(self) -> list[Expr]:
        changed = [each for each in self._positions if each not in self._load.keys]
        target, stage = table_at(self._load.path, "t"), table_at(self._stage, "s")
        if not changed:
            return []
        if self._dialect == "mysql":
            target.set("joins", [exp.Join(this=stage, on=self._matches())])
            return [exp.Update(this=target, expressions=[self._own(i).eq(_staged(i)) for i in changed])]
        sets = [exp.Column(this=identifier(self._load.slots[i].name)).eq(_staged(i)) for i in changed]
        where = exp.Where(this=self._matches())
        return [exp.Update(this=target, expressions=sets, from_=exp.From(this=stage), where=where)]

    def _matches(self) -> exp.Condition:
        """The plain test lets an index serve."""
        tests = [self._own(each).eq(_staged(each)) for each in self._load.keys]
        texts = (each for each in self._load.keys if self._load.slots[each].kind == "string")
        return exp.and_(*tests, *(self._exact(self._own(each)).eq(self._exact(_staged(each))) for each in texts))

    def _into(self) -> Expr:
        return exp.Schema(this=table_at(self._load.path), expressions=[identifier(s.name) for s in self._load.slots])

    def _own(self, position: int) -> Expr:
        return exp.Column(this=identifier(self._load.slots[position].name), table=identifier("t"))


def _staged(position: int) -> Expr:
    return exp.Column(this=identifier(f"c{position}"), table=identifier("s"))


def repeated_key(names: Sequence[str], values: Sequence[object]) -> SourceError:
    key = ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
    return SourceError(f"several rows have the key {key}, so an upsert cannot tell which to keep")

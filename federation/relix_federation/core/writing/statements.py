"""The SQL of a load, alike for every server: rows are staged in a temporary table, and then moved atomically."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import ErrorLevel, exp

from relix_dialects.portable import Expr, identifier
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.writer import Load, Mode

# Runs one statement, and gives its rows if it has any.
Execute = Callable[[str], Sequence[Sequence[Any]]]


def table_at(path: Sequence[str], alias: str | None = None) -> exp.Table:
    parts = dict(zip(("this", "db", "catalog"), map(identifier, path[::-1]), strict=False))
    return exp.Table(**parts, alias=exp.TableAlias(this=identifier(alias)) if alias else None)


def cascade_error(referrer: str) -> SourceError:
    return SourceError(f"replacing its rows would change those of '{referrer}', which refer to them; use upsert")


def update_error(referrer: str) -> SourceError:
    return SourceError(
        f"updating its rows would change those of '{referrer}', which refer to them; "
        "leave out the columns that its foreign key needs, or make them the keys"
    )


def trigger_error(other: str | None) -> SourceError:
    """`other` is the table that would be changed, if the server tells."""
    table = f"'{other}'" if other else "another table"
    return SourceError(f"deleting its rows makes a trigger or a rule delete or update rows of {table}; use upsert")


class Statements:
    """Builds a load's statements. `exact` makes a text column compare by its characters, whatever its collation."""

    def __init__(self, load: Load, dialect: str, exact: Callable[[Expr], Expr]) -> None:
        self._load, self._dialect, self._exact = load, dialect, exact
        self._stage = (f"relix_{uuid.uuid4().hex[:12]}",)
        self._positions = range(len(load.target_columns))

    def to(self, load: Load) -> Statements:
        """Copies these statements for another load of the same staged rows."""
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

    def drop_stage(self) -> str:
        return self.text(exp.Drop(kind="TABLE", tables=[table_at(self._stage)]))

    def insert_staged(self, rows: Expr) -> str:
        """The INSERT of a query's rows, or of VALUES, into the staging table."""
        return self.text(exp.Insert(this=table_at(self._stage), expression=rows))

    def create_table(self) -> str:
        """The CREATE TABLE of the target. An upsert's keys are its primary key."""
        columns = self._load.target_columns
        parts = [_define_column(each.name, each.native) for each in columns]
        if self._load.keys:
            parts.append(exp.PrimaryKey(expressions=[identifier(columns[each].name) for each in self._load.keys]))
        return self.text(exp.Create(kind="TABLE", this=exp.Schema(this=table_at(self._load.path), expressions=parts)))

    def create_stage(self, like_target: bool) -> str:
        """The CREATE of the staging table. Its columns c0, c1, … have the existing target's types if `like_target`, or
        else the load's.
        """
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        if not like_target:
            columns = [_define_column(f"c{i}", each.native) for i, each in enumerate(self._load.target_columns)]
            schema = exp.Schema(this=table_at(self._stage), expressions=columns)
            return self.text(exp.Create(kind="TABLE", this=schema, properties=temporary))
        named = [exp.alias_(self._target_column(i), identifier(f"c{i}")) for i in self._positions]
        empty = exp.select(*named).from_(table_at(self._load.path, "t")).limit(0)
        return self.text(exp.Create(kind="TABLE", this=table_at(self._stage), expression=empty, properties=temporary))

    def staged_rows(self) -> exp.Select:
        named = (exp.alias_(_staged_column(i), identifier(self._load.target_columns[i].name)) for i in self._positions)
        return exp.select(*named).from_(table_at(self._stage, "s"))

    def check_keys(self, execute: Execute) -> None:
        if not self._load.keys:
            return
        keys = [_staged_column(each) for each in self._load.keys]
        texts = [
            self._exact(_staged_column(each))
            for each in self._load.keys
            if self._load.target_columns[each].kind == "string"
        ]
        repeats = exp.GT(this=exp.Count(this=exp.Star()), expression=exp.Literal.number(1))
        query = exp.select(*keys).from_(table_at(self._stage, "s")).group_by(*keys, *texts).having(repeats).limit(1)
        for row in execute(self.text(query)):
            raise duplicate_key_error([self._load.target_columns[each].name for each in self._load.keys], row)

    def check_emptied(self, execute: Execute) -> None:
        """Raises if the target still has rows after the deletion."""
        if execute(self.text(exp.select("1").from_(table_at(self._load.path)).limit(1))):
            raise SourceError("a trigger or a rule keeps rows in it when they are deleted; use upsert")

    def matched_rows(self, *values: Expr) -> exp.Select:
        """A query of the target's rows, as `t`, that an upsert updates."""
        rows = exp.select(*values).from_(table_at(self._stage, "s"))
        return rows.join(table_at(self._load.path, "t"), on=self._match_predicate())

    def changes(self, column: str, execute: Execute) -> bool:
        """Whether an upsert gives a column of the target another value in some row."""
        for position, target_column in enumerate(self._load.target_columns):
            if target_column.name.lower() == column.lower() and position not in self._load.keys:
                sides = self._target_column(position), _staged_column(position)
                old, new = map(self._exact, sides) if target_column.kind == "string" else sides
                differing = self.matched_rows(exp.Literal.number(1)).where(exp.NullSafeNEQ(this=old, expression=new))
                return bool(execute(self.text(differing.limit(1))))
        return False

    def moves(self) -> list[str]:
        """The statements that move the staged rows into an existing table, inside one transaction."""
        return list(map(self.text, self._build_moves()))

    def _build_moves(self) -> list[Expr]:
        load, rows = self._load, self.staged_rows()
        before: list[Expr] = [exp.Delete(this=table_at(load.path))] if load.mode is Mode.REPLACE else []
        if load.mode is Mode.UPSERT and load.exists:
            before = self._updates()
            absent = exp.Is(this=self._target_column(load.keys[0]), expression=exp.Null())
            rows = rows.join(table_at(load.path, "t"), on=self._match_predicate(), join_type="left").where(absent)
        return [*before, exp.Insert(this=self._into(), expression=rows)]

    def _updates(self) -> list[Expr]:
        changed = [each for each in self._positions if each not in self._load.keys]
        values = [(self._target_column(each), _staged_column(each)) for each in changed]
        target, stage = table_at(self._load.path, "t"), table_at(self._stage, "s")
        return [self._build_update(target, stage, self._match_predicate(), values)] if changed else []

    def _build_update(
        self, target: Expr, stage: Expr, match: exp.Condition, values: Sequence[tuple[Expr, Expr]]
    ) -> Expr:
        sets = [exp.Column(this=column.this).eq(value) for column, value in values]
        return exp.Update(this=target, expressions=sets, from_=exp.From(this=stage), where=exp.Where(this=match))

    def _match_predicate(self) -> exp.Condition:
        """The join predicate on the keys. The plain equality lets an index serve."""
        conjuncts = [self._target_column(each).eq(_staged_column(each)) for each in self._load.keys]
        texts = (each for each in self._load.keys if self._load.target_columns[each].kind == "string")
        return exp.and_(
            *conjuncts,
            *(self._exact(self._target_column(each)).eq(self._exact(_staged_column(each))) for each in texts),
        )

    def _into(self) -> Expr:
        return exp.Schema(
            this=table_at(self._load.path), expressions=[identifier(s.name) for s in self._load.target_columns]
        )

    def _target_column(self, position: int) -> Expr:
        return exp.Column(this=identifier(self._load.target_columns[position].name), table=identifier("t"))


def _define_column(name: str, native: str) -> Expr:
    """SQLite's columns may have no type."""
    kind = exp.DataType(this=exp.DType.USERDEFINED, kind=native) if native else None
    return exp.ColumnDef(this=identifier(name), kind=kind)


def _staged_column(position: int) -> Expr:
    return exp.Column(this=identifier(f"c{position}"), table=identifier("s"))


def duplicate_key_error(names: Sequence[str], values: Sequence[object]) -> SourceError:
    key = ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
    return SourceError(f"several rows have the key {key}, so an upsert cannot tell which to keep")

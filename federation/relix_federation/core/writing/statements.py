"""The SQL of a load, alike for every server: rows are staged in a temporary table, and then moved atomically."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Callable, Sequence
from typing import Self

from sqlglot import ErrorLevel, exp

from relix_dialects.portable import Expr, identifier
from relix_dialects.stored import SOURCE_TEXT
from relix_federation.core.errors import SourceError
from relix_federation.core.writing.target_columns import NESTED
from relix_federation.core.writing.writer import Load, Mode

# The kinds of column that some server cannot compare, or only as text.
_WITHOUT_EQUALITY = ("json", *NESTED, SOURCE_TEXT)


def table_at(path: Sequence[str], alias: str | None = None) -> exp.Table:
    parts = dict(zip(("this", "db", "catalog"), map(identifier, path[::-1]), strict=False))
    return exp.Table(**parts, alias=exp.TableAlias(this=identifier(alias)) if alias else None)


def column_of(table: str, name: str) -> exp.Column:
    return exp.Column(this=identifier(name), table=identifier(table))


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


def kept_rows_error() -> SourceError:
    return SourceError("a trigger, a rule or a policy keeps rows in it when they are deleted; use upsert")


class Statements:
    """Builds a load's statements. `exact` makes a text column compare by its characters, whatever its collation."""

    def __init__(self, load: Load, dialect: str, exact: Callable[[Expr], Expr]) -> None:
        self.load, self._dialect, self._exact = load, dialect, exact
        self._stage = (f"relix_{uuid.uuid4().hex[:12]}",)
        self._source: Expr = table_at(self._stage, "s")
        self._positions = range(len(load.target_columns))
        self._written = [each for each in self._positions if not load.target_columns[each].is_generated]

    def to(self, load: Load) -> Self:
        """Copies these statements for another load of the same staged rows."""
        other = copy.copy(self)
        other.load = load
        return other

    def over(self, query: str) -> Self:
        """Copies these statements for the rows of a query, with the columns c0, c1, …, in place of the staged ones."""
        other = copy.copy(self)
        other._source = exp.Subquery(this=exp.Var(this=query), alias=exp.TableAlias(this=identifier("s")))
        return other

    def text(self, statement: Expr) -> str:
        return statement.sql(self._dialect, unsupported_level=ErrorLevel.RAISE)

    @property
    def stage(self) -> str:
        return self.text(table_at(self._stage))

    @property
    def target(self) -> str:
        return self.text(table_at(self.load.path))

    @property
    def target_with_columns(self) -> str:
        return self.text(self._into())

    @property
    def deletion(self) -> str:
        return self.text(exp.Delete(this=table_at(self.load.path)))

    def drop_stage(self) -> str:
        return self.text(exp.Drop(kind="TABLE", tables=[table_at(self._stage)]))

    def insert_staged(self, rows: Expr) -> str:
        """The INSERT of a query's rows, or of VALUES, into the staging table."""
        return self.text(exp.Insert(this=table_at(self._stage), expression=rows))

    def create_table(self, *more: Expr) -> str:
        """The CREATE TABLE of the target. An upsert's keys are its primary key."""
        parts = [*(_define_column(each.name, each.native) for each in self.load.target_columns), *more]
        if self.load.keys:
            parts.append(exp.PrimaryKey(expressions=list(map(identifier, self.load.key_names))))
        return self.text(exp.Create(kind="TABLE", this=exp.Schema(this=table_at(self.load.path), expressions=parts)))

    def create_stage(self, like_target: bool, *more: Expr) -> str:
        """The CREATE of the staging table. Its columns c0, c1, … have the existing target's types if `like_target`, or
        else the load's.
        """
        parts, empty = list(more), None
        if like_target:
            named = [exp.alias_(self._target_column(i), identifier(f"c{i}")) for i in self._positions]
            empty = exp.select(*named).from_(table_at(self.load.path, "t")).limit(0)
        else:
            parts += [_define_column(f"c{i}", each.native) for i, each in enumerate(self.load.target_columns)]
        table = exp.Schema(this=table_at(self._stage), expressions=parts) if parts else table_at(self._stage)
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        return self.text(exp.Create(kind="TABLE", this=table, expression=empty, properties=temporary))

    def additions(self) -> list[str]:
        """The clauses of ALTER TABLE that add the load's new columns."""
        return [f"ADD COLUMN {self.text(_define_column(each.name, each.native))}" for each in self.load.added]

    def widenings(self) -> list[str]:
        """The clauses that change types. A 32-bit float stands for its shortest text, which a cast would not keep."""
        clauses = []
        for old, column in self.load.widened:
            name = self.text(identifier(column.name))
            using = f" USING CAST(CAST({name} AS TEXT) AS {column.native})" if old.float_bits else ""
            clauses.append(f"ALTER COLUMN {name} TYPE {column.native}{using}")
        return clauses

    def staged_rows(self) -> exp.Select:
        named = (exp.alias_(_staged_column(i), identifier(self.load.target_columns[i].name)) for i in self._written)
        return exp.select(*named).from_(self._source.copy())

    def matched_rows(self, *values: Expr) -> exp.Select:
        """A query of the target's rows, as `t`, that an upsert updates."""
        rows = exp.select(*values).from_(self._source.copy())
        return rows.join(table_at(self.load.path, "t"), on=self._match_predicate())

    def find_repeated_key(self) -> str:
        keys = [_staged_column(each) for each in self.load.keys]
        texts = [self._exact(_staged_column(each)) for each in self.load.keys if self._is_text(each)]
        repeats = exp.GT(this=exp.Count(this=exp.Star()), expression=exp.Literal.number(1))
        return self.text(exp.select(*keys).from_(self._source.copy()).group_by(*keys, *texts).having(repeats).limit(1))

    def find_row(self) -> str:
        return self.text(exp.select("1").from_(table_at(self.load.path)).limit(1))

    def find_new_row(self) -> str:
        return self.text(self._only_new(exp.select("1").from_(self._source.copy())).limit(1))

    def find_cascaded_row(self, foreign_key: Sequence[tuple[str, str]]) -> str:
        """A query of a row that is not to be deleted, but refers to one that is by these columns of the same table."""
        referred = self.matched_rows(*(column_of("t", parent) for _, parent in foreign_key))
        own = exp.Tuple(expressions=[column_of("t", child) for child, _ in foreign_key])
        is_deleted = exp.Exists(this=exp.select("1").from_(self._source.copy()).where(self._match_predicate()))
        rows = exp.select("1").from_(table_at(self.load.path, "t"))
        return self.text(rows.where(own.isin(query=referred.subquery()), exp.Not(this=is_deleted)).limit(1))

    def find_changed_row(self, column: str) -> str | None:
        """A query of a row in which an upsert changes a column. None if the load cannot change it."""
        for position, target_column in enumerate(self.load.target_columns):
            if target_column.name.lower() == column.lower() and position not in self.load.keys:
                old, new = (self._comparable(side, position) for side in (self._target_column, _staged_column))
                differing = self.matched_rows(exp.Literal.number(1)).where(exp.NullSafeNEQ(this=old, expression=new))
                return self.text(differing.limit(1))
        return None

    def find_unlike_generated(self, position: int) -> str:
        """A query of a staged value of a generated column that the table, once written, does not have in that row."""
        compared = dict.fromkeys([position, *(self.load.keys or self.load.primary_key or self._positions)])
        staged, stored = (
            exp.select(*(self._comparable(side, each) for each in compared)).from_(source)
            for side, source in (
                (_staged_column, self._source.copy()),
                (self._target_column, table_at(self.load.path, "t")),
            )
        )
        return self.text(staged.except_(stored).limit(1))

    def update(self) -> str | None:
        """An upsert's UPDATE, if it has a column to set."""
        columns = self.load.target_columns
        changed = [each for each in self._written if each not in self.load.keys and not columns[each].is_identity]
        values = [(self._target_column(each), _staged_column(each)) for each in changed]
        target = table_at(self.load.path, "t")
        return (
            self.text(self._build_update(target, self._source.copy(), self._match_predicate(), values))
            if changed
            else None
        )

    def delete_matched(self) -> str:
        where = exp.Where(this=self._match_predicate())
        return self.text(exp.Delete(this=table_at(self.load.path, "t"), using=[self._source.copy()], where=where))

    def insertion(self) -> str:
        """The INSERT of the staged rows; for an upsert, of those that match none."""
        is_upsert = self.load.mode is Mode.UPSERT and self.load.exists
        return self._print_insert(self._only_new(self.staged_rows()) if is_upsert else self.staged_rows())

    def _print_insert(self, rows: Expr) -> str:
        return self.text(exp.Insert(this=self._into(), expression=rows))

    def _only_new(self, staged: exp.Select) -> exp.Select:
        matches = exp.select("1").from_(table_at(self.load.path, "t")).where(self._match_predicate())
        return staged.where(exp.Not(this=exp.Exists(this=matches)))

    def _build_update(
        self, target: Expr, stage: Expr, match: exp.Condition, values: Sequence[tuple[Expr, Expr]]
    ) -> Expr:
        sets = [exp.Column(this=column.this).eq(value) for column, value in values]
        return exp.Update(this=target, expressions=sets, from_=exp.From(this=stage), where=exp.Where(this=match))

    def _match_predicate(self) -> exp.Condition:
        """The join predicate on the keys. The plain equality lets an index serve."""
        conjuncts = [self._target_column(each).eq(_staged_column(each)) for each in self.load.keys]
        texts = filter(self._is_text, self.load.keys)
        return exp.and_(
            *conjuncts,
            *(self._exact(self._target_column(each)).eq(self._exact(_staged_column(each))) for each in texts),
        )

    def _is_text(self, position: int) -> bool:
        return self.load.target_columns[position].kind == "string"

    def _comparable(self, side: Callable[[int], Expr], position: int) -> Expr:
        as_text = self.load.target_columns[position].kind in ("string", *_WITHOUT_EQUALITY)
        return self._exact(side(position)) if as_text else side(position)

    def _into(self) -> Expr:
        names = [identifier(self.load.target_columns[each].name) for each in self._written]
        return exp.Schema(this=table_at(self.load.path), expressions=names)

    def _target_column(self, position: int) -> Expr:
        return column_of("t", self.load.target_columns[position].name)


def _define_column(name: str, native: str) -> Expr:
    """SQLite's columns may have no type."""
    kind = exp.DataType(this=exp.DType.USERDEFINED, kind=native) if native else None
    return exp.ColumnDef(this=identifier(name), kind=kind)


def _staged_column(position: int) -> Expr:
    return column_of("s", f"c{position}")

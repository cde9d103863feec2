"""The SQL that makes a table and fills it, with keys and indexes that its rows allow, picked at random."""

import unicodedata
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random

from sqlglot import exp

from tests.cross_backend.column_types import pick_type
from tests.properties.generator.data import exact
from tests.properties.generator.storage import json_text
from tests.properties.reference.expressions import listed
from tests.properties.reference.values import ANY, DURATION, STRING, display


class SqlTable:
    """`version` is the server's major version, where it matters."""

    def __init__(self, name, table, dialect, version, random):
        self._name, self._dialect, self._version, self._random = name, dialect, version, random
        self._rows = table.rows
        self._values = {_quoted(column): [row[i] for row in table.rows] for i, (column, _) in enumerate(table.columns)}
        self._types = {}
        for column, (_, type_) in zip(self._values, table.columns, strict=True):
            # A database's text is mostly of one type, and a join of two such columns has a plan of its own.
            picker = Random(table.data_seed) if type_ == STRING and random.random() < 0.7 else random
            self._types[column] = pick_type(dialect, type_, self._values[column], picker, table.floats)
        unindexable = (ANY, DURATION) if dialect == "duckdb" else (ANY,)
        self._indexable = [_quoted(column) for column, type_ in table.columns if type_ not in unindexable]

    def statements(self):
        """Those that make it, and those that drop it."""
        name, random = _quoted(self._name), self._random
        made, dropped = self._enum_types()
        if self._dialect == "postgres" and random.random() < 0.12:
            return made + self._inheriting(), [f"DROP TABLE {name} CASCADE", *dropped]
        required = [column for column, values in self._values.items() if None not in values and random.random() < 0.6]
        keys, indexes = self._keys(), self._indexes()
        parts = self._definitions(required) + keys
        if self._dialect == "mysql":
            parts += [f"INDEX ({self._index_parts(columns, random.choice([1, 20]))})" for columns in indexes]
        made += [f"CREATE TABLE {name} ({listed(parts)}){self._table_options(keys)}", *self._inserts(name)]
        if self._dialect != "mysql":
            made += [
                f"CREATE INDEX {_quoted(f'{self._name}_{number}')} ON {name} ({self._index_parts(columns)})"
                for number, columns in enumerate(indexes)
            ]
        if self._dialect == "postgres" and self._version >= 18 and random.random() < 0.2:
            made += [f"ALTER TABLE {name} ADD NOT NULL {c} NOT VALID" for c in self._values if None in self._values[c]]
        return made, [f"DROP TABLE {name}", *dropped]

    def _enum_types(self):
        """Postgres's enums must have names."""
        made, dropped = [], []
        for number, (column, type_) in enumerate(self._types.items()):
            if self._dialect == "postgres" and type_.startswith("enum("):
                self._types[column] = _quoted(f"{self._name}_enum_{number}")
                made.append(f"CREATE TYPE {self._types[column]} AS {type_}")
                dropped.append(f"DROP TYPE {self._types[column]}")
        return made, dropped

    def _inheriting(self):
        """A Postgres table whose rows are in a child, which keeps neither its key nor its NOT NULLs."""
        parent, child = _quoted(self._name), _quoted(f"{self._name}_child")
        with_nulls = [column for column, values in self._values.items() if None in values]
        key = [f"PRIMARY KEY ({column})" for column in self._indexable if column not in with_nulls][:1]
        if self._version >= 18:
            parts, loosened = self._definitions([]) + [f"NOT NULL {column} NO INHERIT" for column in with_nulls], []
        else:
            parts = self._definitions(with_nulls)
            loosened = [f"ALTER TABLE {child} ALTER {column} DROP NOT NULL" for column in with_nulls]
        tables = [f"CREATE TABLE {parent} ({listed(parts + key)})", f"CREATE TABLE {child} () INHERITS ({parent})"]
        return tables + loosened + self._inserts(child)

    def _definitions(self, required):
        return [f"{column} {type_}{' NOT NULL' * (column in required)}" for column, type_ in self._types.items()]

    def _some_columns(self):
        return self._random.sample(self._indexable, min(len(self._indexable), self._random.choice([1, 1, 1, 2, 2, 3])))

    def _indexes(self):
        if self._random.random() < 0.45:
            return [[column] for column in self._indexable]
        return list({tuple(self._some_columns()): None for _ in range(self._random.choice([0, 0, 1, 2, 3]))})

    def _keys(self):
        keys = {}
        for constraint in self._random.choice([[], ["PRIMARY KEY"], ["UNIQUE"], ["PRIMARY KEY", "UNIQUE"]]):
            for columns in (self._some_columns() for _ in range(4)):
                if self._may_be_key(columns, constraint) and set(columns) not in map(set, keys.values()):
                    keys.setdefault(constraint, columns)
        return [f"{name} ({self._index_parts(columns, 100, ordered=False)})" for name, columns in keys.items()]

    def _may_be_key(self, columns, constraint):
        rows = list(zip(*(map(_collated, self._values[column]) for column in columns), strict=True))
        complete = [row for row in rows if None not in row]
        # SQLite's primary keys may hold NULL, though a lone INTEGER turns it into a number.
        allows_null = self._dialect == "sqlite" and [self._types[column] for column in columns] != ["integer"]
        return len(set(complete)) == len(complete) and (complete == rows or constraint == "UNIQUE" or allows_null)

    def _index_parts(self, columns, prefix=None, ordered=True):
        """MySQL indexes only the first `prefix` characters of a TEXT."""
        return listed(
            column
            + f"({prefix})"
            * (self._dialect == "mysql" and self._types[column].startswith(("text", "longtext", "blob")))
            + " DESC" * (ordered and self._random.random() < 0.15)
            for column in columns
        )

    def _table_options(self, keys):
        if self._dialect != "sqlite":
            return ""
        is_plain = all(type_.split()[0] in ("int", "integer", "real", "text") for type_ in self._types.values())
        is_complete = not any(None in values for values in self._values.values())
        may_be_strict = is_plain and (is_complete or not keys)
        may_lack_rowid = is_complete and any(key.startswith("PRIMARY") for key in keys)
        return self._random.choice(["", *[" STRICT"] * may_be_strict, *[" WITHOUT ROWID"] * may_lack_rowid])

    def _inserts(self, name):
        rows = listed(f"({listed(map(self._constant, row, self._types.values()))})" for row in self._rows)
        return [f"INSERT INTO {name} VALUES {rows}"] if rows else []

    def _constant(self, value, type_):
        if value is None:
            return "NULL"
        if isinstance(value, bytes):
            forms = {"postgres": "decode('{}', 'hex')", "duckdb": "unhex('{}')"}
            return forms.get(self._dialect, "X'{}'").format(value.hex())
        if type_.startswith("json"):
            return exp.Literal.string(json_text(value)).sql()
        if isinstance(value, timedelta) and self._dialect in ("postgres", "duckdb"):
            return f"'{value // timedelta(microseconds=1)} microseconds'"
        if isinstance(value, timedelta) and type_.startswith("time"):
            return f"SEC_TO_TIME({Decimal(value // timedelta(microseconds=1)).scaleb(-6):f})"
        if isinstance(value, datetime) and self._dialect == "mysql":
            return f"'{value.replace(tzinfo=None)}'"
        text = display(exact(value))
        # DuckDB would round the numbers of a VALUES list to one type.
        is_bare = type(value) in (bool, int, Decimal) and self._dialect != "duckdb"
        return text if is_bare else exp.Literal.string(text).sql()


def _quoted(name):
    return exp.to_identifier(name, quoted=True).sql()


def _collated(value):
    """Equal for any two values that a collation might take to be."""
    if not isinstance(value, str):
        return value
    letters = unicodedata.normalize("NFKD", value.casefold())
    return "".join(letter for letter in letters if letter.isascii() and letter.isalnum())

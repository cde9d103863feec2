"""Errors for the attributes and arguments of pandas, Polars, Spark, DuckDB and DB-API, which give Relix's own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from relix.errors import did_you_mean
from relix.syntax.foreign_names import by_each_name

C = TypeVar("C", bound=type)

RELATION = by_each_name(
    {
        "filter where query loc": 'select("a > 1"), which filters rows',
        "groupby group_by groupBy agg": 'aggregate("key", "SUM(a)")',
        "value_counts": 'aggregate("key", "COUNT(*)")',
        "sum mean avg min max median": 'aggregate([], "SUM(a)"), with the aggregate that you need',
        "having": "select(…) after aggregate(…)",
        "merge inner_join": 'join(other, "key"), or left_join, right_join or full_join',
        "outer_join": 'full_join(other, "key")',
        "cross_join crossJoin": "cross(other)",
        "merge_asof join_asof": "asof_join(other, on)",
        "sort_values order_by orderBy order sort_by": 'sort("a DESC", "b")',
        "nlargest nsmallest tail": 'sort("a DESC").limit(5)',
        "iloc slice offset take": "limit(count, offset)",
        "drop_duplicates dropDuplicates unique": "distinct()",
        "dropna drop_nulls": 'select("a IS NOT NULL")',
        "fillna fill_null": 'with_columns(a="Coalesce(a, 0)")',
        "astype cast": 'with_columns(a=col("a").cast("NUMBER"))',
        "assign mutate withColumn with_column": 'with_columns(c="a + 1")',
        "apply map applymap": "with_columns(…); the session's function(…) lets it call Python",
        "withColumnRenamed rename_columns": 'rename(columns={"old": "new"})',
        "alias set_alias": 'rename("name")',
        "concat append vstack unionAll": "union_all(other)",
        "unionByName": "outer_union(other)",
        "except_ subtract exceptAll": "difference(other)",
        "explode": 'unnest("column")',
        "melt": "unpivot(columns, name, value)",
        "pivot_table": "aggregate(…), then pivot(value, key, keys)",
        "rolling cumsum shift rank": 'window(…), as in window("SUM(a)", order="day", name="total")',
        "resample": "downsample(…)",
        "collect execute compute": "to_list() for rows, or to_pandas(), to_polars() or to_arrow()",
        "fetchall all rows tolist values to_records to_pylist": "to_list()",
        "fetchone first": "limit(1).to_list(), or scalar() for a single value",
        "fetchmany iterrows itertuples iter_rows": "stream()",
        "to_dict to_dicts": "[row.as_dict() for row in relation.to_list()]",
        "df to_df fetchdf fetch_df toPandas to_numpy plot": "to_pandas()",
        "pl": "to_polars()",
        "arrow to_pyarrow to_arrow_table fetch_arrow_table": "to_arrow()",
        "to_csv": "write_csv(path)",
        "to_parquet": "write_parquet(path)",
        "to_json": "write_json(path)",
        "to_excel write_excel": "write_xlsx(path)",
        "to_sql write_database insert_into to_table write": 'write_table("connection.table")',
        "shape size height empty is_empty": "count() for the number of rows, and columns for the names",
        "dtypes types info printSchema": "schema()",
        "cache persist": "the session's materialize(name, relation)",
        "sql sql_query": "explain(), which shows the SQL that each database is sent",
    }
)
SESSION = by_each_name(
    {
        "execute query run cursor read_sql read_sql_query": 'from_sql("SELECT …"), or relation(…) for Relix text',
        "register from_pandas from_df from_arrow from_polars createDataFrame create_table": "table(name, data)",
        "connect attach": "connection(name, url)",
        "read_table read_sql_table": 'relation("connection.table")',
        "list_tables table_names show_tables": 'tables(connection), or relation("relix.relations")',
        "create_view": 'define("Name := { … };")',
        "create_function udf": "function(name, fn, args, returns)",
        "begin commit rollback": "transaction(connection) in a with block; a write outside one commits by itself",
        "scan_csv from_csv": "read_csv(path)",
        "scan_parquet from_parquet": "read_parquet(path)",
    }
)
EXPRESSION = by_each_name(
    {
        "isin": "is_in(1, 2)",
        "isna isnull isNull": "is_null()",
        "notna notnull isNotNull": "is_not_null()",
        "fillna fill_null coalesce": 'fn("Coalesce", col("a"), 0)',
        "astype": 'cast("NUMBER")',
        "str": 'like("%text%"), matches(pattern), or a function such as fn("Upper", col("a"))',
        "contains": 'like("%text%")',
        "startswith starts_with": 'like("text%")',
        "endswith ends_with": 'like("%text")',
        "rlike": "matches(pattern)",
        "dt": 'a function such as fn("YEAR", col("a"))',
        "is_between": "between(low, high)",
        "mean": "avg()",
        "std": "stddev()",
        "var": "variance()",
        "quantile": "percentile_cont(fraction)",
        "nunique n_unique": "count().distinct()",
        "name rename label as_": "alias(name)",
        "over cumsum shift rank rolling": "the relation's window(…)",
        "apply map map_elements": "the session's function(…), then fn(name, …)",
        "where case": "when(test, value).otherwise(value)",
    }
)
MODULE = {
    **by_each_name(
        {
            "connect create_engine": "relix.open(), and then its connection(name, url) for a database",
            "query execute from_sql read_sql": 'relix.open().from_sql("SELECT …")',
            "DataFrame from_pandas from_arrow memtable table": "relix.open().table(name, data)",
            "concat": "a relation's union_all(other)",
            "merge": "a relation's join(other, on)",
            "sum avg mean min max": 'an aggregate of a column, such as col("a").sum()',
            "column": "relix.col(name)",
            "literal": "relix.lit(value)",
        }
    ),
    **{
        f"{verb}_{kind}": f"relix.open().read_{kind}(path)"
        for verb in ("read", "scan")
        for kind in ("csv", "parquet", "json", "excel", "delta", "iceberg")
    },
}

_NO_INDEX = "leave it out: a relation has no index"
_ANY_METHOD = by_each_name(
    {
        "inplace": "a relation never changes, so keep the one that the method returns",
        "index index_label ignore_index as_index left_index right_index": _NO_INDEX,
    }
)
_FOR_SPREADSHEETS = "it writes UTF-8 with a header, commas, decimal points and ISO dates; for people, use write_xlsx"
# By method, then by keyword. "*" stands for too many arguments by position, and "**" for any other keyword.
_ARGUMENTS = {
    "sort": {
        "ascending descending desc reverse": 'a key has its own direction: sort("a DESC", "b")',
        "na_position nulls_last": 'a key places its own NULLs: sort("a NULLS FIRST")',
        "by key keys": 'give the keys by position: sort("a DESC", "b")',
    },
    "join left_join right_join full_join semi_join anti_join": {
        "how *": "each kind has its method: join, left_join, right_join, full_join, semi_join, anti_join or cross",
        "left_on right_on": 'give a condition as `on`, such as "buyer = customer"',
        "suffix suffixes lsuffix rsuffix": "a right column whose name is taken gets _r; rename it first for another",
        "using": 'give the names as `on`, such as ["a", "b"]',
    },
    "aggregate aggregate_by": {
        "* **": 'give the keys, then the aggregates, each as a list: aggregate(["k"], ["SUM(a) -> total", "COUNT(*)"])',
        "dropna": 'NULL keys form a group; to leave it out, first select("k IS NOT NULL")',
    },
    "select": {"**": 'give one condition: select("a = 1 AND b > 2")'},
    "project": {"**": 'name a column with an arrow, project("a + 1 -> b"), or use with_columns(b="a + 1")'},
    "drop": {"columns labels axis": 'give the columns by position: drop("a", "b")'},
    "rename": {"mapper mapping axis": 'use rename(columns={"old": "new"})'},
    "distinct": {"subset keep *": 'it compares whole rows; for one row of each key, use top("key", "a DESC", 1)'},
    "limit": {"n": "use limit(count, offset)"},
    "sample": {"n": "use sample_reservoir(count)", "frac fraction": "use probability=", "random_state": "use seed="},
    "window": {"sort order_by orderBy": "use order=", "per by partition_by partitionBy": "use partition="},
    "pivot": {"index columns values on aggfunc": "use pivot(value, key, keys), after aggregate(…) if you need totals"},
    "unpivot": {"id_vars value_vars var_name value_name index on": "use unpivot(columns, name, value)"},
    "write_csv": {
        "sep separator delimiter decimal encoding header date_format": _FOR_SPREADSHEETS,
        "na_rep null_value": "use nulls=",
        "compression": "end the path in .gz",
    },
    "write_json": {},
    "write_xlsx": {},
    "write_parquet": {"partition_cols partitionBy": "use partition_by="},
    "write_table": {
        "if_exists if_table_exists": 'use mode="create", "append", "replace", "upsert" or "sync"',
        "con connection schema name": 'name them in the table: write_table("connection.schema.table")',
        "key on primary_key": "use keys=",
    },
}
READ_OPTIONS = by_each_name(
    {
        "sep separator delim": "use delimiter=",
        "skiprows skip_rows": "use skip=",
        "skipfooter": "use footer=",
        "has_header": "use header=",
        "names new_columns": "use columns=, with header=False if the file has no header",
        "na_values null_values nullstr": "use nulls=",
        "dtype dtypes types schema_overrides converters": 'use schema={"a": "STRING"}, which lists the columns to read',
        "usecols columns": 'use project("a", "b") on the result',
        "nrows n_rows": "use limit(count) on the result",
        "filters": 'use select("a > 1") on the result',
        "chunksize": "use stream() or to_batches() on the result",
        "parse_dates try_parse_dates": 'to set a column\'s type, use schema={"a": "DATE"}',
        "dayfirst": 'use date_format="%d/%m/%Y"',
        "thousands decimal_comma": 'use decimal="," or decimal="."; the other mark then groups the digits',
        "on_bad_lines ignore_errors": 'use rejects="bad.csv", which sets bad rows aside',
        "lines orient compression": "leave it out: the file's form is recognised",
        "record_path": "use records=",
        "sheet_name": "use sheet=, with a name or a number from 1",
        "index_col": _NO_INDEX,
    }
)


def explain_arguments(relation: C) -> C:
    """A class decorator: a call with another library's arguments gets a TypeError that gives ours."""
    for names, hints in _ARGUMENTS.items():
        for name in names.split():
            setattr(relation, name, _explaining(name, getattr(relation, name), _ANY_METHOD | by_each_name(hints)))
    return relation


def _explaining(name: str, method: Callable[..., Any], hints: Mapping[str, str]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: object, **keywords: object) -> Any:
        try:
            return method(*args, **keywords)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # from inside the method, so the call was right
                raise
            parameters = list(inspect.signature(method).parameters.values())[1:]
            known = [each.name for each in parameters if each.kind is not each.VAR_POSITIONAL]
            if unknown := next((each for each in keywords if each not in known), None):
                hint = hints.get(unknown) or did_you_mean(unknown, known) or hints.get("**")
                hint = hint or f"it takes {', '.join(each.name for each in parameters) or 'none'}"
                raise TypeError(f"{name} has no argument '{unknown}'; {hint}") from None
            if "*" in hints and len(args) - 1 > len(parameters):
                raise TypeError(f"{name} is given too many arguments; {hints['*']}") from None
            raise

    return call


def unknown_attribute(owner: str, name: str, instead: str | None, known: Iterable[str]) -> AttributeError:
    """The error for an attribute that is missing. `instead` is what to use; without it, a like name is offered."""
    public = () if name.startswith("_") else (each for each in known if not each.startswith("_"))
    hint = f"use {instead}" if instead else did_you_mean(name, public)
    return AttributeError(f"{owner} has no attribute '{name}'" + (f"; {hint}" if hint else ""), name=name)


def missing_attribute(instance: object, name: str, habits: Mapping[str, str]) -> object:
    """The body of a `__getattr__`. A property that itself raised an AttributeError raises it again."""
    if hasattr(type(instance), name):
        return object.__getattribute__(instance, name)
    raise unknown_attribute(f"'{type(instance).__name__}' object", name, habits.get(name), dir(type(instance)))

"""Errors for the attributes that pandas, Polars, Spark, DuckDB and DB-API have, which say what Relix has instead."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from relix.errors import did_you_mean
from relix.syntax.foreign_names import by_each_name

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
        "rolling cumsum shift rank": "window(…)",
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
            "sql query execute from_sql read_sql": 'relix.open().from_sql("SELECT …")',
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

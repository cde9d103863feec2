"""Functions, methods and constants of SQL, pandas and Python that Relix lacks, each with what it writes instead."""

from __future__ import annotations

from collections.abc import Mapping


def by_each_name(table: Mapping[str, str]) -> dict[str, str]:
    """A table whose keys list several names, with a key for each."""
    return {name: value for names, value in table.items() for name in names.split()}


# Each is Relix text over the columns x, y and rank (numbers), s (a string) and d (a date).
FUNCTIONS = by_each_name(
    {
        "ifnull nvl fillna fill_null": "Coalesce(x, 0)",
        "if iff where decode nvl2": "CASE WHEN x > 0 THEN x ELSE y END",
        "isna isnull is_null": "x IS NULL",
        "notna notnull is_not_null": "x IS NOT NULL",
        "isin is_in": "x IN (1, 2)",
        "between": "x BETWEEN 1 AND 2",
        "contains": 's LIKE "%text%"',
        "startswith starts_with prefix": 's LIKE "text%"',
        "endswith ends_with suffix": 's LIKE "%text"',
        "match fullmatch regexp_matches regexp_full_match regexp_contains rlike": 's ~ "^pattern$"',
        "regexp_extract": 'REGEXP_SUBSTR(s, "pattern")',
        "strip btrim": "Trim(s)",
        "lstrip": "LTrim(s)",
        "rstrip": "RTrim(s)",
        "title capitalize": "INITCAP(s)",
        "strlen character_length": "Len(s)",
        "find locate": 'InStr(s, "text")',
        "split str_split string_to_array": 'STRING_SPLIT(s, ",")',
        "zfill": 'LPAD(s, 5, "0")',
        "str tostring to_string astype convert": "CAST(x AS STRING)",
        "float to_number to_numeric": "CAST(s AS NUMBER)",
        "safe_cast try_convert": "TRY_CAST(s AS NUMBER)",
        "pow": "Power(x, y)",
        "log2": "Log(2, x)",
        "atan": "Atn(x)",
        "clip": "LEAST(GREATEST(x, 0), 1)",
        "getdate sysdate current_timestamp": "NOW()",
        "today curdate": "CURRENT_DATE()",
        "date": "to_date(s)",
        "to_datetime": "to_timestamp(s)",
        "date_part datepart": "EXTRACT(YEAR FROM d)",
        "datetrunc time_bucket": 'DATE_TRUNC("month", d)',
        "date_diff timestampdiff": "DATEDIFF(day, d, CURRENT_DATE())",
        "date_format dayname monthname": 'TO_CHAR(d, "YYYY-MM-DD")',
        "dayofweek weekday": "DOW(d)",
        "dayofmonth": "DAY(d)",
        "dayofyear": "DOY(d)",
        "weekofyear": "WEEK(d)",
        "json_extract_string json_extract_path_text": 'JSON_VALUE(s, "$.name")',
    }
)
AGGREGATES = by_each_name(
    {
        "mean average": "AVG(x)",
        "nunique n_unique count_distinct countdistinct approx_count_distinct": "COUNT(DISTINCT x)",
        "size": "COUNT(*)",
        "count_if countif": "COUNT(*) FILTER (WHERE x > 0)",
        "std stdev": "STDDEV(x)",
        "var": "VARIANCE(x)",
        "quantile quantile_cont percentile": "PERCENTILE_CONT(0.9, x)",
        "list collect_list": "COLLECT(x)",
        "first arg_min min_by idxmin": "ARGMIN(rank, x)",
        "last arg_max max_by idxmax": "ARGMAX(rank, x)",
        "any_value": "MIN(x)",
    }
)
# Each is Relix text over the relations R and S.
OPERATORS = by_each_name(
    {
        "head limit take": "LIMIT 5 (R)",
        "tail nlargest": "TOP 5 x DESC (R)",
        "filter query loc": "SELECT x > 1 (R)",
        "select assign with_columns withcolumn": "PROJECT *, x + 1 -> z (R)",
        "groupby group_by agg": "GROUP s, SUM(x) (R)",
        "value_counts": "GROUP s, COUNT(*) (R)",
        "sort sort_values order_by orderby": "SORT x DESC (R)",
        "merge join": "R JOIN USING (x) S",
        "drop_duplicates unique distinct": "DISTINCT (R)",
        "dropna": "SELECT x IS NOT NULL (R)",
        "rename": "RENAME (x -> z) (R)",
        "explode": "UNNEST tags (R)",
        "melt": "UNPIVOT (x, y) AS (name, value) (R)",
        "cumsum": "ROLLING SUM(x) OVER ALL ROWS SORT d AS total (R)",
        "shift": "WINDOW LAG(x) SORT d AS before (R)",
    }
)
_READERS = {"read_csv": "csv", "read_parquet": "parquet", "read_json": "json", "read_excel": "excel"}


def advise_on_call(name: str) -> str | None:
    """What to write for a function or method of another language."""
    name = name.lower()
    if name in AGGREGATES:
        return f"write {AGGREGATES[name]}, in a GROUP"
    if kind := _READERS.get(name):
        return f'declare the file first: source T from {kind}("file"){" { header: true }" * (kind == "csv")};'
    written = FUNCTIONS.get(name) or OPERATORS.get(name)
    return written and f"write {written}"


def advise_on_constant(name: str) -> str | None:
    """What to write for a constant of another language, which was taken for a column."""
    is_null = name.lower() in ("none", "nan", "nat", "na", "nil")
    return "a missing value is NULL, as in x IS NULL" if is_null else None

"""Errors for the calls that pandas, DuckDB and their kin have."""

import copy
import pickle

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import relix
from relix import col
from relix.api import habits


@pytest.fixture(scope="module")
def names():
    with relix.open() as db:
        yield {"db": db, "rel": db.table("T", {"amount": [1, 2]}), "col": col, "relix": relix}


@pytest.mark.parametrize(
    ("code", "error", "hint"),
    [
        ("rel.groupby('amount')", AttributeError, "use aggregate("),
        ("rel.filter", AttributeError, "use select("),
        ("rel.merge", AttributeError, "use join("),
        ("rel.sort_values", AttributeError, "use sort("),
        ("rel.collect()", AttributeError, "use to_list()"),
        ("rel.df()", AttributeError, "use to_pandas()"),
        ("rel.to_csv", AttributeError, "use write_csv("),
        ("rel.amount", AttributeError, "use col('amount')"),
        ("rel.distnct", AttributeError, "did you mean 'distinct'?"),
        ("rel['amount']", TypeError, 'col("a")'),
        ("rel[col('amount') > 1]", TypeError, "select("),
        ("len(rel)", TypeError, "use count()"),
        ("list(rel)", TypeError, "use to_list() or stream()"),
        ("db.execute", AttributeError, "from_sql("),
        ("db.sql('SELECT 1')", relix.AnalysisError, "from_sql("),
        ("col('a').isin", AttributeError, "use is_in("),
        ("col('a').str", AttributeError, "use like("),
        ("col('a').round(2)", AttributeError, 'use fn("Round"'),
        ("relix.connect", AttributeError, "use relix.open()"),
        ("relix.read_csv", AttributeError, "use relix.open().read_csv("),
    ],
)
def test_a_habit_gets_the_relix_call(names, code, error, hint):
    with pytest.raises(error) as raised:
        eval(code, dict(names))
    assert hint in str(raised.value)


def test_every_habit_is_missing(names):
    owners = {"RELATION": names["rel"], "SESSION": names["db"], "EXPRESSION": col("a"), "MODULE": relix}
    present = [name for table, owner in owners.items() for name in getattr(habits, table) if hasattr(owner, name)]
    assert present == []


def test_probes_and_other_libraries_are_undisturbed(names):
    rel = names["rel"]
    assert rel and not hasattr(rel, "_ipython_canary_method_should_not_exist_")
    assert copy.copy(rel).columns == ["amount"]
    assert repr(pickle.loads(pickle.dumps(col("a") + 1))) == "a + 1"
    assert pa.table(rel).num_rows == pl.DataFrame(rel).height == 2
    with duckdb.connect() as other:
        assert other.sql("SELECT count(*) FROM rel").fetchall() == [(2,)]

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


@pytest.mark.parametrize(
    ("code", "error", "hint"),
    [
        ("rel.sort('amount', ascending=False)", TypeError, "sort has no argument 'ascending'; a key has its own"),
        ("rel.sort('amount', inplace=True)", TypeError, "keep the one that the method returns"),
        ("rel.join(rel, how='left')", TypeError, "left_join"),
        ("rel.join(rel, 'amount', 'left')", TypeError, "left_join"),
        ("rel.left_join(rel, left_on='a', right_on='b')", TypeError, "give a condition"),
        ("rel.aggregate('amount', 'SUM(amount)', 'COUNT(*)')", TypeError, "each as a list"),
        ("rel.aggregate('amount', n='COUNT(*)')", TypeError, "each as a list"),
        ("rel.drop(columns=['amount'])", TypeError, 'drop("a", "b")'),
        ("rel.distinct(subset='amount')", TypeError, "use top("),
        ("rel.window('SUM(amount)', sort='amount')", TypeError, "use order="),
        ("rel.limit(1, ofset=1)", TypeError, "did you mean 'offset'?"),
        ("rel.limit(1, zzz=1)", TypeError, "it takes count, offset, with_ties"),
        ("rel.limit()", TypeError, "missing 1 required"),
        ("rel.write_csv('x.csv', index=False)", TypeError, "has no index"),
        ("rel.write_csv('x.csv', sep=';')", TypeError, "write_xlsx"),
        ("rel.write_table('a.b', if_exists='replace')", TypeError, "use mode="),
        ("db.read_csv('x.csv', sep=';')", relix.AnalysisError, "use delimiter="),
        ("db.read_csv('x.csv', header=None)", relix.AnalysisError, "use header=False"),
        ("db.read_json('x.jsonl', lines=True)", relix.AnalysisError, "leave it out"),
        ("db.read_parquet('x.parquet', columns=['a'])", relix.AnalysisError, "use project("),
        ("db.read_parquet('x.parquet', sep=';')", relix.AnalysisError, "its options are"),
        ("rel.with_columns(s='SUM(amount) OVER (ORDER BY amount)')", relix.ParseError, 'window("SUM(a)", order='),
        (r"""rel.select(r'"a" ~ "\d"')""", relix.ParseError, r"write \\d"),
    ],
)
def test_a_foreign_argument_gets_ours(names, code, error, hint):
    with pytest.raises(error) as raised:
        eval(code, dict(names))
    assert hint in str(raised.value)


def test_a_type_error_inside_a_method_is_left_alone(names):
    def keys():
        raise TypeError("mine")
        yield

    with pytest.raises(TypeError, match=r"^mine$"):
        names["rel"].aggregate(keys=keys())


def test_a_table_without_its_connection_and_an_upsert_without_keys(tmp_path):
    (tmp_path / "shop.db").touch()
    with relix.open(base_dir=tmp_path) as db:
        db.connection("shop", "sqlite:///shop.db")
        with pytest.raises(relix.AnalysisError, match=r"as in shop\.orders"):
            db.from_sql("SELECT * FROM orders")
        with pytest.raises(relix.AnalysisError, match="an upsert needs keys"):
            db.table("T", {"a": [1]}).write_table("shop.orders", "upsert")

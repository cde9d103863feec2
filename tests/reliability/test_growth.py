"""Queries that are large in one dimension: the right answer, from SQL and batches of a bounded size."""

import random
import re
from contextlib import nullcontext
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy

import relix
from relix import RelixError
from tests.support.databases import execute, rows, sent
from tests.support.spark_views import rows_as_query, spark_database

_VALUES = {"numbers": lambda n: n, "texts": str, "arrays": lambda n: [n], "mixed": lambda n: n if n % 2 else str(n)}


@pytest.mark.parametrize(
    ("key", "value"),
    [("numbers", "numbers"), ("texts", "arrays"), ("mixed", "mixed")],
)
@pytest.mark.parametrize("per", ["", "PER g"])
def test_a_pivot_of_many_keys_keeps_the_last_value_of_each(db, key, value, per):
    chance = random.Random(1)
    given = [
        (
            chance.choice(["a", "b", None]),
            None if n % 11 == 0 else _VALUES[key](chance.randrange(60)),
            None if n % 7 == 0 else _VALUES[value](n),
        )
        for n in range(1, 200)
    ] + [("no keys", None, _VALUES[value](1))]
    db.table("T", [dict(zip("gkv", row, strict=True)) for row in given])
    names = list(dict.fromkeys(str(k) for _, k, _ in given if k is not None))
    groups = {}
    for g, k, v in given:
        groups.setdefault((g,) if per else (), {})[str(k)] = v
    result = db.relation(f"PIVOT v BY k {per} (T)").run()
    assert list(result.schema.names) == ["g"] * bool(per) + names
    expected = {group: [cells.get(name) for name in names] for group, cells in groups.items()}
    assert {tuple(row)[: bool(per)]: list(row)[bool(per) :] for row in result.rows} == expected


def test_a_pivot_of_1000_keys_needs_little_memory():
    with relix.open(memory_limit="100MB") as db:
        db.table("T", [{"g": n % 2, "k": f"é{n}", "v": n} for n in range(1000)])
        expected = [(g, *(n if n % 2 == g else None for n in range(1000))) for g in range(2)]
        assert sorted(rows(db.relation("PIVOT v BY k PER g (T)")), key=lambda row: row[0]) == expected


def test_many_distinct_aggregates(db):
    db.table("T", [{"g": v % 2, "v": v} for v in range(20)])
    counts = db.relation(f"τ g (γ g, {', '.join(f'COUNT(DISTINCT v % {n}) → c{n}' for n in range(1, 120))} (T))")
    assert rows(counts) == [(g, *(len({v % n for v in range(g, 20, 2)}) for n in range(1, 120))) for g in range(2)]


@pytest.mark.parametrize("first", ["k", "d", "k + 0"])
def test_a_long_list_of_rows_has_three_values(db, first):
    given = [(1, "s1"), (1, "s2"), (None, "s2"), (None, "other"), (3, None), (900, None), (None, None)]
    db.table(
        "T", [{"k": k, "d": k and k + Decimal("0.00"), "s": s} for k, s in given] + [{"d": Decimal("0.25"), "s": "s0"}]
    )
    members = ", ".join(f"({n}, 's{n}')" for n in range(100))
    found = rows(db.relation(f"π (({first}, s) ∈ {{{members}}}) → found (T)"))
    assert found == [(each,) for each in (True, False, None, False, None, False, None, False if first == "d" else None)]
    assert len(rows(db.relation(f"σ ({first}, s) ∉ {{{members}}} (T)"))) == 3 + (first == "d")


def test_each_column_of_a_wide_csv_has_its_own_spelling(db, tmp_path):
    columns = {
        "comma": (["1,5", "1.000,25"], [Decimal("1.5"), Decimal("1000.25")]),
        "point": (["1,000.5", "2.25"], [Decimal("1000.5"), Decimal("2.25")]),
        "late": (["7", "0,125"], [7, Decimal("0.125")]),
        "empty": (["", " 3,5 "], [None, Decimal("3.5")]),
        "either": (["1,000", "2,000"], ["1,000", "2,000"]),
    }
    lines = [columns, *zip(*(texts for texts, _ in columns.values()), strict=True)]
    (tmp_path / "wide.csv").write_text("".join(";".join(line) + "\n" for line in lines))
    assert rows(db.read_csv("wide.csv")) == list(zip(*(values for _, values in columns.values()), strict=True))
    with pytest.raises(RelixError, match="line 2, column either: '1,000' can be read in two ways"):
        db.read_csv("wide.csv", name="Declared", schema=dict.fromkeys(columns, "NUMBER")).to_list()


@pytest.fixture(params=["postgres", "mariadb", "mysql", "sqlite", "duckdb"])
def numbers(request, db, tmp_path):
    """The table `d.t`, whose `k` is 1, 2 and 500."""
    kind = request.param
    url = f"{kind}:///{tmp_path}/t.db" if kind in ("sqlite", "duckdb") else request.getfixturevalue(f"{kind}_db")
    execute(url, "CREATE TABLE t (k int); INSERT INTO t VALUES (1), (2), (500)")
    return db.connection("d", url).relation("d.t")


def stepped(relation, steps, between=lambda each: each):
    """Each step reads the column three times, so 30 of them written out would never end."""
    for _ in range(steps):
        relation = between(relation.with_columns(k="IIf(k > 1, k - 1, k + 1)"))
    return relation.select("k > 0")


def test_chained_steps_are_fenced_from_a_server_that_would_write_them_out(numbers):
    chain = stepped(numbers, 30)
    (query,) = sent(chain)
    assert len(query) < 30_000 and len(re.findall(r"OFFSET 0|LIMIT \d{20}", query)) >= 4
    assert sorted(rows(chain)) == [(1,), (2,), (470,)]
    assert not re.search("OFFSET|LIMIT", sent(stepped(numbers, 2))[0])


def test_chained_steps_with_unions_between_them(numbers):
    few = numbers.select("k > 1000")
    assert sorted(rows(stepped(numbers, 20, lambda each: each.union_all(few)))) == [(1,), (2,), (480,)]


def test_chained_steps_here_keep_their_order(db):
    assert rows(stepped(db.table("T", [{"k": 500}, {"k": 1}, {"k": 2}]), 60)) == [(440,), (1,), (2,)]


def test_chained_steps_on_mongodb(db, mongodb, mongo_db):
    mongo_db.t.insert_many([{"k": 1}, {"k": 2}, {"k": 500}])
    db.define(f"""connection d from mongodb {{ uri: "{mongodb}", database: "{mongo_db.name}" }};
                  source T from d {{ table: "t", schema: {{ k: NUMBER }} }};""")
    chain = stepped(db.relation("T"), 30)
    assert len(sent(chain)[0]) < 200_000
    assert sorted(rows(chain)) == [(1,), (2,), (470,)]


def test_chained_steps_and_views_on_spark(spark, tmp_path):
    with spark_database(spark, tmp_path) as database:
        table = database.create(steps=rows_as_query({"k": "int"}, [(1,), (2,), (500,)])).relation("d.steps")
        chain = stepped(table, 30)
        assert "SPARK_PARTITION_ID" in sent(chain)[0]
        assert sorted(rows(chain)) == [(1,), (2,), (470,)]
        views = (f"V{n + 1} := {{ σ k > 1 (V{n}) ⊎ σ k ≤ 1 (V{n}) }};" for n in range(10))
        database.session.define("V0 := { d.global_temp.steps };" + "".join(views))
        assert "at most 64 copies of one view" in database.plan("V10")
        assert sorted(database.values("V10")) == [1, 2, 500]


@pytest.mark.parametrize("function", ["Upper", "Reverse"])
def test_nested_calls_that_repeat_their_operand(db, tmp_path, function):
    execute(url := f"duckdb:///{tmp_path}/t.db", "CREATE TABLE t AS SELECT 'É' AS s")
    nested = db.connection("d", url).relation(f"π {f'{function}(' * 14}s{')' * 14} → s (d.t)")
    assert len(sent(nested)[0]) < 100_000 and rows(nested) == [("É",)]


def test_a_chain_of_110_joins(db):
    db.table("T", [{"k": 1, "v": 2}, {"k": 2, "v": 3}, {"k": 3, "v": 1}])
    chain = " ⋈ ".join(f"(π k → k{n}, v → k{n + 1} (T))" for n in range(110))
    assert sorted(rows(db.relation(f"π k0, k110 (σ k70 ≠ 2 ({chain}))"))) == [(2, 1), (3, 2)]


def test_views_that_each_read_the_last_twice(db, numbers):
    db.define("V0 := { d.t };")
    for n in range(24):
        db.define(f"V{n + 1} := {{ π k + 1 → k (V{n}) ∪ π k + 1 → k (σ k > {n + 1} (V{n})) }};")
    assert sorted(rows(db.relation("V24"))) == [(25,), (26,), (524,)]


_CELL, _CELLS = 100_000, 600


def _long_cells(request, db, tmp_path, kind):
    """60 MB of text, after a few short rows."""
    cells = ["short"] * 40 + ["x" * _CELL] * _CELLS
    if kind == "python":
        return db.source("S", {"s": "STRING"}, lambda: zip(cells, strict=True))
    if kind == "computed":
        db.table("T", [{"n": len(each)} for each in cells])
        return db.relation("π Repeat('x', n) → s (T)")
    if kind == "parquet":
        pq.write_table(pa.table({"s": cells}), tmp_path / "t.parquet")
        return db.read_parquet("t.parquet")
    in_file = kind in ("sqlite", "duckdb")
    url = f"{kind}:///{tmp_path}/t.db" if in_file else request.getfixturevalue(f"{kind.split()[0]}_db")
    text = "printf('%.*c', n, 'x')" if kind == "sqlite" else "repeat('x', n)"
    lengths = ", ".join(f"({len(each)})" for each in cells)
    execute(url, f"CREATE TABLE l (n int); INSERT INTO l VALUES {lengths}; CREATE VIEW t AS SELECT {text} AS s FROM l")
    if kind == "postgres engine":
        url = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    return db.connection("d", url).relation("d.t")


@pytest.mark.parametrize(
    "kind",
    [
        "python",
        "computed",
        "parquet",
        "sqlite",
        "duckdb",
        "mariadb",
        "postgres",
        "postgres engine",
        "postgres transaction",
    ],
)
def test_batches_are_bounded_in_bytes(request, db, tmp_path, kind):
    relation = _long_cells(request, db, tmp_path, kind)
    with db.transaction("d") if "transaction" in kind else nullcontext():
        sizes = [(batch.num_rows, batch.nbytes) for batch in relation.to_batches()]
    counts, sizes = zip(*sizes, strict=True)
    assert sum(counts) == 40 + _CELLS and sum(sizes) > _CELL * _CELLS
    assert max(sizes) < 34_000_000


def test_a_pivot_has_a_limit(db):
    db.define('source R from generator { name: "Range", lo: "0", hi: "1000000" };')
    with pytest.raises(RelixError, match="more than 10,000 columns"):
        db.relation("PIVOT v BY n (π n, 1 → v (R))").to_list()

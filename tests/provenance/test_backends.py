"""Explanations of a report whose tables are in a database."""

import pytest

from tests.provenance.shop import COLUMNS, REPORT, ROWS, create_tables, documents, rows_behind
from tests.support.databases import execute


@pytest.fixture(params=["sqlite", "postgres_db", "mariadb_db"])
def sql_shop(request, db, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db" if request.param == "sqlite" else request.getfixturevalue(request.param)
    create_tables(url)
    db.connection("shop", url)
    return db.relation(REPORT.format("shop."))


def check_explanations(report, prefix):
    found = report.contributors('region = "North"')
    rows = {
        table: sorted(tuple(row[name] for name in names) for row in found[prefix + table].to_list())
        for table, names in COLUMNS.items()
    }
    assert rows == rows_behind("North")
    (drop,) = report.why_not('region = "South" ∧ total > 100000').drops
    assert [tuple(row) for row in drop.sample] == [("South", sum(row[2] for row in rows_behind("South")["items"]))]
    assert report.lineage()["total"] == {f"{prefix}items.amount"}
    return found


def test_the_joins_run_once_and_each_table_is_read_by_its_keys(sql_shop):
    for name, rows in check_explanations(sql_shop, "shop.").items():
        result = rows.run()
        (sent,) = (each.description for each in result.events if each.code == "PUSHDOWN")
        assert "JOIN" not in sent, name
        assert [each.rows for each in result.events if each.code == "SCAN"] == [len(result.rows)]


def test_collections_with_a_schema(db, mongo_db):
    db.connection("docs", mongo_db)
    for table, names in COLUMNS.items():
        mongo_db[table].insert_many(documents(table))
        types = ["STRING" if isinstance(value, str) else "NUMBER" for value in ROWS[table][0]]
        schema = ", ".join(map("{}: {}".format, names, types))
        db.define(f'source {table} from docs {{ table: "{table}", schema: {{ {schema} }} }};')
    check_explanations(db.relation(REPORT.format("")), "")


def test_schema_on_read_collections(db, mongo_db):
    db.connection("docs", mongo_db)
    for table in ("orders", "items"):
        mongo_db[table].insert_many(documents(table))
    report = db.relation(
        'γ cid, SUM(amount) → total (σ status = "paid" (ρ O (docs.orders)) ⨝ O.oid = I.oid ρ I (docs.items))'
    )
    paid = [row for row in ROWS["orders"] if row[2] == "paid" and row[0] % 5]
    ids = [row[0] for row in paid if row[1] == paid[0][1]]
    found = report.contributors(f"cid = {paid[0][1]}")
    assert sorted(row["oid"] for row in found["docs.orders"].to_list()) == ids
    lines = sorted((row["oid"], row["line"]) for row in found["docs.items"].to_list())
    assert lines == [row[:2] for row in ROWS["items"] if row[0] in ids]
    unpaid = min({row[1] for row in ROWS["orders"]} - {row[1] for row in ROWS["orders"] if row[2] == "paid"})
    (drop,) = report.why_not(f"cid = {unpaid}").drops
    assert (drop.condition, drop.count) == ('status = "paid"', sum(row[1] == unpaid for row in ROWS["orders"]))


@pytest.mark.parametrize(("size", "is_joined_again"), [(50, False), (600, True), (18_000, True)])
def test_many_keys_give_the_same_rows(db, tmp_path, size, is_joined_again):
    """A key of two varied columns, and then the rows themselves, become too many to write as constants."""
    url = f"sqlite:///{tmp_path}/pairs.db"
    pairs = [(n, n * 7 % size, n % 3) for n in range(size)]
    execute(
        url,
        f"""CREATE TABLE pairs (a INTEGER, b INTEGER, kind INTEGER, PRIMARY KEY (a, b));
        CREATE TABLE kinds (kind INTEGER PRIMARY KEY, grade INTEGER);
        CREATE TABLE grades (grade INTEGER PRIMARY KEY, label TEXT);
        INSERT INTO pairs VALUES {", ".join(map(repr, [*pairs, (0, 21, 1)]))};
        INSERT INTO kinds VALUES (0, 5), (1, 6), (2, 6); INSERT INTO grades VALUES (5, 'low'), (6, 'high')""",
    )
    db.connection("s", url)
    query = db.relation("γ label, COUNT(*) → n (s.pairs ⋈ s.kinds ⋈ s.grades)")
    found = query.contributors('label = "low"')
    assert sorted(map(tuple, found["s.pairs"].to_list())) == pairs[::3]
    assert ("⋉" in found["s.pairs"].render()) == is_joined_again
    assert [tuple(row) for row in found["s.kinds"].to_list()] == [(0, 5)]
    assert [each.count() for each in query.contributors('label = "none"').values()] == [0, 0, 0]

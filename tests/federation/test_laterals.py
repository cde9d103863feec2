"""LATERAL and correlated subqueries in the servers that have them: one query, and the local answer."""

import pytest

import relix
from tests.support.databases import Database, sent
from tests.support.servers.mariadb import fresh_mariadb_database
from tests.support.servers.postgres import fresh_database

TABLES = """
    CREATE TABLE people (id int PRIMARY KEY, name varchar(9), goal decimal(9, 2));
    INSERT INTO people VALUES (1, 'Ann', 10), (2, 'ann', 0), (3, 'Ann ', NULL), (4, NULL, 25.5), (5, 'Bo', 10);
    CREATE TABLE sales (number int PRIMARY KEY, buyer int, label varchar(9), amount decimal(9, 2));
    INSERT INTO sales VALUES (1, 1, 'Ann', 30), (2, 1, 'ann', 5), (3, 1, 'B', NULL), (4, 2, 'Ann', 0),
        (5, NULL, NULL, 7), (6, 4, 'a', 25.5), (7, 4, 'Ann ', 25.5), (8, 9, 'z', 0);
    CREATE INDEX by_buyer ON sales (buyer);
"""
OWN = "σ buyer = P.id (d.sales)"
QUERIES = [
    f"π id, number (@ LATERAL (TOP 2 amount DESC, number ({OWN})))",
    f"π id, label (@ OUTER LATERAL (λ 1 (τ label ({OWN}))))",
    "π id, number (@ OUTER LATERAL (λ 1 (τ number DESC (σ label = P.name (d.sales)))))",
    "π id, n, total (@ LATERAL (γ COUNT(*) → n, SUM(amount) → total (σ amount > P.goal (d.sales))))",
    f"π id, total (@ LATERAL (γ SUM(P.goal) → total ({OWN})))",
    "π id, label, n (@ LATERAL (γ label, COUNT(*) → n (σ number > P.id (d.sales))))",
    f"π id, mine (@ OUTER LATERAL (π P.goal → mine (δ (π label ({OWN})))))",
    f"π id, x (@ LATERAL (π number → x ({OWN}) ∪ π P.id → x (d.sales)))",
    "π id, (γ MAX(amount) (σ amount < P.goal (d.sales))) → below (@)",
    f"π id, (π label (λ 1 (τ number ({OWN})))) → first (@)",
    "π id (σ goal ≥ ALL (π amount (σ number > P.id + 4 (d.sales))) (@))",
    "π id, (γ COUNT(*) (σ amount > (γ MIN(amount) (σ number < S.number ∧ buyer = P.id (d.sales)))"
    " (ρ S (d.sales)))) → n (@)",
    f"π id, share (σ goal ≠ 0 (@) LATERAL (π amount / P.goal → share (λ 2 (τ number ({OWN})))))",
    "π id, IIf(goal ≠ 0, (γ SUM(amount / P.goal) (σ number > P.id (d.sales))), 0) → share (@)",
    "π id, number (σ id ≠ 2 ∧ id ≠ 5 (@) LATERAL (π number (λ 9 (σ buyer = P.id ∧ 1 / amount > 0 (d.sales)))))",
]
PADDED = f"π id, number, mine (@ LATERAL ({OWN} ⟕ number = k π id → k, P.goal → mine (σ id = 1 (d.people))))"


def over_people(query):
    return query.replace("@", "ρ P (d.people)")


def database(url, folder, **techniques):
    found = Database(url, folder).create(TABLES)
    found.close()
    found.session = relix.open(base_dir=folder, techniques=techniques)
    found.session.define(f'connection d from database {{ url: "{url}" }};')
    return found


@pytest.fixture(scope="module", params=["postgres", pytest.param("mysql", marks=pytest.mark.soak)])
def shop(request, tmp_path_factory):
    fresh = fresh_database if request.param == "postgres" else fresh_mariadb_database
    with fresh(request.getfixturevalue(request.param)) as url:
        found = database(url, tmp_path_factory.mktemp("shop"), laterals=True)
        yield found
        found.close()


@pytest.mark.parametrize("query", QUERIES)
def test_one_query_gives_the_local_answer(shop, query):
    assert shop.pushed(over_people(query))
    assert "LATERAL" in shop.plan(over_people(query))


def test_padding_also_blanks_a_value_of_the_outer_row(shop):
    found = shop.pushed(over_people(PADDED))
    assert sorted(found, key=lambda row: row[1])[:2] == [(1, 1, 10), (1, 2, None)]


def test_a_table_function(shop):
    shop.session.define("def Best(who: NUMBER): RELATION := { TOP 1 number DESC (σ buyer = who (d.sales)) };")
    query = "π id, number (d.people LATERAL Best(id))"
    assert (sorted(shop.rows(query)), len(shop.sent(query))) == ([(1, 3), (2, 4), (4, 7)], 1)
    with pytest.raises(relix.QueryExecutionError, match="the argument 'who' of LATERAL Best is NULL"):
        shop.rows("π id, number (d.people LATERAL Best(goal))")


def test_errors_are_not_lost(shop):
    with pytest.raises(relix.QueryExecutionError, match="more than one row"):
        shop.rows(over_people("π id, (π label (σ number > P.id (d.sales))) → one (@)"))
    with pytest.raises(relix.QueryExecutionError, match="zero"):
        shop.rows(over_people(f"π id, share (@ LATERAL (π 1 / P.goal → share (λ 1 ({OWN}))))"))


def test_what_the_server_cannot_run_stays_here(shop):
    for body, reason in (("SAMPLE 0.5", "drawn anew"), ("π UCase(label)", "Select")):
        plan = shop.plan(over_people(f"@ LATERAL ({body} ({OWN}))"))
        assert not plan.startswith("PushedScan") and reason in plan, plan


def test_a_large_table_is_only_searched_by_an_index(postgres_db, tmp_path):
    shop = database(postgres_db, tmp_path).create(
        """INSERT INTO sales SELECT n, n % 1000, 'x', n FROM generate_series(9, 9000) n;
           INSERT INTO people SELECT n, 'x', n FROM generate_series(6, 100) n; ANALYZE"""
    )
    with shop.session:
        assert len(sent(shop.relation(over_people(QUERIES[0])))) == 1
        assert "where the source would run its body for each row" in shop.plan(over_people(QUERIES[3]))


def test_mariadb_has_no_lateral(mariadb_db, tmp_path):
    shop = database(mariadb_db, tmp_path, laterals=True)
    with shop.session:
        assert shop.agreed(over_people(QUERIES[0]))
        assert "MariaDB has no LATERAL" in shop.plan(over_people(QUERIES[0]))

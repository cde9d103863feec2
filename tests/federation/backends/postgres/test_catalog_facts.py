"""What Postgres's catalog and collations promise is trusted only where it holds."""

from contextlib import closing
from urllib.parse import quote

import psycopg
import pytest

from tests.support.databases import Database, execute
from tests.support.servers.postgres import fresh_database

NEWEST = pytest.param("postgres_18", marks=pytest.mark.soak)
LEFT, RIGHT = ["Al", "al", "AL", "Bo", "bo", None], ["al", "al", "BO", "Bo", "Cy", None]
PAIRS = [(i, j) for i, a in enumerate(LEFT) for j, b in enumerate(RIGHT) if a and a == b]
LEFT_ONLY = [(i, None) for i in range(len(LEFT)) if i not in dict(PAIRS)]
RIGHT_ONLY = [(None, j) for j in range(len(RIGHT)) if j not in {j for _, j in PAIRS}]
ANSWERS = {
    "π i, j (d.a ⨝ x = y d.b)": PAIRS,
    "π i, j (d.a ⟕ x = y d.b)": PAIRS + LEFT_ONLY,
    "π i, j (d.a ⟖ x = y d.b)": PAIRS + RIGHT_ONLY,
    "π i, j (d.a ⟗ x = y d.b)": PAIRS + LEFT_ONLY + RIGHT_ONLY,
    "π i (d.a ⋉ x = y d.b)": [(1,), (3,)],
    "π i (d.a ▷ x = y d.b)": [(0,), (2,), (4,), (5,)],
    "π i, j (σ x = 'al' (d.a ⨝ x = y d.b))": [(1, 0), (1, 1)],
    "π i (σ x ∈ {'al', 'Bo'} (d.a))": [(1,), (3,)],
    "π i (Keys ⨝ k = x d.a)": [(1,), (3,)],
    "γ x, COUNT(*) (d.a ⨝ x = y d.b)": [("al", 2), ("Bo", 1)],
    "γ y, COUNT(*) (d.b)": [("al", 2), ("BO", 1), ("Bo", 1), ("Cy", 1), (None, 1)],
    "π i, n (d.a ⨝ x = y γ y, COUNT(*) → n (d.b))": [(1, 2), (3, 1)],
    "π x (d.a) ∩ π y → x (d.b)": [("al",), ("Bo",), (None,)],
    "π x (d.a) − π y → x (d.b)": [("Al",), ("AL",), ("bo",)],
    "π i (λ 1 (τ x (d.a ⨝ x = y d.b)))": [(3,)],
}
JOINS = ("hashjoin", "mergejoin", "nestloop")


@pytest.fixture(params=["postgres", NEWEST])
def url(request):
    with fresh_database(request.getfixturevalue(request.param)) as url:
        yield url


@pytest.fixture
def d(url, tmp_path):
    with closing(Database(url, tmp_path)) as database:
        yield database


@pytest.mark.parametrize("type_", ["citext", "text COLLATE blind"])
def test_text_that_the_server_compares_loosely_is_matched_exactly_by_every_join_method(url, tmp_path, type_):
    def listed(texts):
        return ", ".join(f"({n}, {'NULL' if each is None else repr(each)})" for n, each in enumerate(texts))

    execute(
        url,
        f"""CREATE EXTENSION citext;
        CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE a (i int, x {type_}); CREATE TABLE b (j int, y {type_});
        INSERT INTO a VALUES {listed(LEFT)}; INSERT INTO b VALUES {listed(RIGHT)}""",
    )
    wrong = []
    for indexed in (False, True):
        if indexed:
            execute(url, "CREATE INDEX ON a (x); CREATE INDEX ON b (y); ANALYZE a, b")
        for method in JOINS:
            off = [each for each in JOINS if each != method] + ["seqscan", "hashagg"] * indexed
            options = quote(" ".join(["-c jit=off", *(f"-c enable_{each}=off" for each in off)]))
            with closing(Database(f"{url}?options={options}", tmp_path)) as d:
                d.session.table("Keys", {"k": ["al", "Bo"]})
                for query, answer in ANSWERS.items():
                    if sorted(d.rows(query), key=repr) != sorted(answer, key=repr):
                        wrong.append((indexed, method, query))
    assert not wrong, "\n".join(map(str, wrong))


def check_nulls_are_placed(d):
    assert d.values("λ 1 (τ v DESC (d.t))") == [3]
    assert d.values("λ 1 (τ v NULLS FIRST (d.t))") == [None]


def test_not_null_that_a_descendant_lacks(d):
    d.create("CREATE TABLE t (v int NOT NULL); CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (1), (3)")
    d.create("CREATE TABLE grandchild (v int NOT NULL) INHERITS (child)")
    if execute_if_allowed(d, "ALTER TABLE grandchild ALTER v DROP NOT NULL; INSERT INTO grandchild VALUES (NULL)"):
        check_nulls_are_placed(d)
    else:  # from version 18 a constraint is either inherited for good, or not at all
        d.create("DROP TABLE t CASCADE; CREATE TABLE t (v int NOT NULL NO INHERIT); CREATE TABLE c () INHERITS (t)")
        check_nulls_are_placed(d.create("INSERT INTO c VALUES (1), (NULL), (3)"))


def execute_if_allowed(d, script):
    try:
        return d.create(script)
    except psycopg.errors.InvalidTableDefinition:
        return None


@pytest.mark.parametrize("url", [NEWEST], indirect=True)
def test_not_null_that_is_not_valid(d):
    d.create("CREATE TABLE t (v int); INSERT INTO t VALUES (1), (NULL), (3); ALTER TABLE t ADD NOT NULL v NOT VALID")
    check_nulls_are_placed(d)


def test_not_null_in_a_foreign_partition(d):
    d.create(
        r"""CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE TABLE t (v int NOT NULL) PARTITION BY LIST (v);
        CREATE FOREIGN TABLE rest PARTITION OF t DEFAULT SERVER files OPTIONS (program 'printf "1\n\n3\n"', null '')"""
    )
    check_nulls_are_placed(d)


def test_not_null_that_holds_in_every_partition_keeps_the_index(d):
    d.create("CREATE TABLE t (v int PRIMARY KEY) PARTITION BY LIST (v); CREATE TABLE rest PARTITION OF t DEFAULT")
    assert "NULLS" not in d.sent("λ 1 (τ v DESC (d.t))")[0]


def test_a_key_that_a_partition_lacks(d):
    d.create(
        """CREATE TABLE t (v int NOT NULL) PARTITION BY LIST (v); CREATE TABLE rest PARTITION OF t DEFAULT;
        INSERT INTO t VALUES (1), (1); ALTER TABLE ONLY t ADD PRIMARY KEY (v)"""
    )
    assert d.values("δ (d.t)") == [1]

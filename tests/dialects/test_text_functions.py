"""Functions of text and patterns give the local answer in each database."""

from contextlib import closing, nullcontext

import pytest

from tests.federation.backends.mongodb.answers import pushed, work_of
from tests.support.databases import Database
from tests.support.servers.mariadb import fresh_mariadb_database
from tests.support.servers.postgres import fresh_database

WORDS = [
    "",
    "a",
    "A",
    "ab",
    "aB ",
    "b\n",
    "a\nb",
    "é",
    "e\u0301🙂",
    "5%",
    "a_b",
    "a!b",
    "a\\b",
    "\u212a",
    "٣",
    "\v",
    "a,b,,",
]
TABLE = "CREATE TABLE t (id INTEGER, s VARCHAR(20), n INTEGER); INSERT INTO t VALUES (99, NULL, NULL), " + ", ".join(
    f"({at}, '{word}', {at % 6 - 2})" for at, word in enumerate(WORDS)
)
LIKES = [
    "s LIKE '%!%' ESCAPE '!'",
    "s LIKE 'a#_%' ESCAPE '#'",
    "s LIKE '_!b' ESCAPE '#'",
    r"s NOT LIKE '%\\\\_' ESCAPE '\\'",
]
PATTERNS = [
    "^a",
    "b$",
    "a.b",
    r"^\\w+$",
    r"\\d",
    r"\\s",
    r"[^\\W_]",
    "é|🙂$",
    "^(ab|a)$",
    r"a\\\\b",
    "^.{2,3}$",
    "[!-%]",
]
REGEXES = [*(f"s ~ '{each}'" for each in PATTERNS), "s ~* '^[a-k]'", "s !~* '[^K]b'", "s ~ '^a,?b'"]
IN_BOTH = [
    "SUBSTRING(s, n, 3)",
    "SUBSTRING(s, n)",
    "SUBSTRING(s, 2, Abs(n))",
    "ASCII(s)",
    "CONCAT(s, n, NULL, n > 0)",
    "CONCAT_WS(s, n, NULL, 'x')",
    "LPAD(s, 4, 'é🙂')",
    "RPAD(s, 2, s)",
    "LPAD(s, -1)",
    "REVERSE(s)",
    "MD5(s)",
    "MD5(s) < 'B'",
    *(f"SHA2(s, {bits})" for bits in (224, 256, 384, 512)),
    "REGEXP_LIKE(s + 'x', 'bx')",
]
EVERYWHERE = [*LIKES, "STRPOS(s, 'b')", "CONCAT(s, 'x', s)"]
SENT = {
    "postgres": [
        *EVERYWHERE,
        *REGEXES,
        *IN_BOTH,
        "LPAD(s, n)",
        "REPEAT(s, n)",
        "SPLIT_PART(s, ',', -1)",
        "SPLIT_PART(s, '', IIf(n = 0, 1, n))",
        "SPLIT_PART('a,ab', s, 2)",
        "s ~ '(a*)*b'",
    ],
    "mariadb": [*EVERYWHERE, *REGEXES, *IN_BOTH, "SHA1(s)"],
    "sqlite": EVERYWHERE,
}


@pytest.fixture(scope="module", params=[*SENT, pytest.param("mysql", marks=pytest.mark.soak)])
def words(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    fresh = {"postgres": fresh_database, "mariadb": fresh_mariadb_database, "mysql": fresh_mariadb_database}.get(
        request.param
    )
    with (
        fresh(request.getfixturevalue(request.param)) if fresh else nullcontext(f"sqlite:///{folder}/t.db") as url,
        closing(Database(url, folder)) as database,
    ):
        yield database.create(TABLE), SENT[request.param.replace("mysql", "mariadb")]


def test_what_a_database_is_sent(words):
    database, expressions = words
    for expression in expressions:
        assert len(database.pushed(f"π id, ({expression}) → x (d.t)")) == len(WORDS) + 1


@pytest.mark.parametrize(
    "test", [r"s ~ '\\pL'", "s ~* 'É'", "'ab' ~ REVERSE(Left(s, 1)) + 'b'", "REGEXP_COUNT(s, 'a|ab') = 1"]
)
def test_what_it_would_read_differently_stays_here(words, test):
    database, _ = words
    assert not database.plan(f"σ id < 5 ∧ {test} (d.t)").startswith("PushedScan")
    database.agreed(f"σ id < 5 ∧ {test} (d.t)")


@pytest.fixture
def documents(db, mongodb, mongo_db):
    mongo_db.t.insert_many([{"s": word} for word in [*WORDS, None, 15]])
    return db.define(f"""connection m from mongodb {{ uri: "{mongodb}", database: "{mongo_db.name}" }};
        source T from m {{ table: "t", schema: {{ s: STRING }} }};""")


def test_what_mongodb_is_sent(documents):
    for test in (*LIKES, *REGEXES):
        pushed(documents, f"σ {test} (@)")


def test_an_index_serves_an_anchored_pattern(documents, mongo_db):
    mongo_db.t.insert_many([{"s": f"z{number}"} for number in range(100)])
    mongo_db.t.create_index("s")
    assert work_of(mongo_db, documents.relation("σ s ~ '^ab?$' (T)").explain()) < 30


@pytest.mark.parametrize("pattern", ["(a*)*b", "a.*b.*c", "(a|a)(a|a)(a|a)(a|a)(a|a)(a|a)(a|a)b"])
def test_a_matcher_that_backtracks_gets_no_slow_pattern(documents, pattern):
    assert "$regexMatch" not in documents.relation(f"σ s ~ '{pattern}' (T)").explain()

"""Paths into JSON columns: what the server extracts, filters and groups is what whole documents give here."""

import random
from decimal import Decimal

import pytest

import relix
from tests.support.databases import execute, rows
from tests.support.servers.mariadb import fresh_mariadb_database
from tests.support.servers.postgres import fresh_database

# Every server answers for these by itself.
PLAIN = [
    '{"k": "a", "n": 1, "b": true, "o": {"x": 1}}',
    '{"k": "a", "n": 1.0, "b": false, "o": {"x": "one", "y": [1, null]}}',
    '{"k": "A", "n": 2.5e1, "b": 1, "o": {"x": null}}',
    '{"k": "a ", "n": -0.30000000000000004, "b": null, "o": 7}',
    r'{"k": "\u0061", "n": 123456789012345678, "o": [{"x": 1}]}',
    r'{"k": "é🙂\"\\\n", "n": null, "o": {"k": "inner", "o": {"x": 2}}}',
    r'{"k": "\u00e9\ud83d\ude42\"\\\n", "n": 1e-7}',
    '{"k": 1, "n": 3}',
    '{"k": 1.00, "n": 4}',
    '{"k": "1", "n": -0.0}',
    '{"k": true, "n": 0}',
    '{"k": "true"}',
    '{"k": null}',
    '{"k": "null"}',
    '{"k": ""}',
    "{}",
    '[{"k": "a"}]',
    '"k"',
    "null",
    None,
]
AWKWARD = [
    *PLAIN,
    r'{"K": "a", "N": 5, "O": {"X": 1}, "B": " True"}',
    r'{"K": "b", "k": "a", "N": 7, "n": "7", "o": {"X": 3, "x": 1}}',
    r'{"\u006b": "a", "\u004E": 9}',
    '{"\u212a": "a", "n": [1], "b": "true"}',
    '{"k": ["a"], "n": {"n": 1}}',
    '{"k": {"p": 1, "q": 2}, "n": true}',
    '{"k": {"q": 2.0, "p": 1}, "n": 12345678901234567890}',
]
FILTERS = [
    *("doc.k = 'a'", "doc.k ≠ 'a'", "¬(doc.k = 'a')", "doc.k = 1", "doc.k ≠ 1", "doc.k = 'true'", "doc.k = 'null'"),
    *("doc.k = NULL", "doc.k ≠ NULL", "doc.k ∈ {'a', 1, 'true'}", "doc.k ∉ {'a', ''}", "doc.k ∉ {1, NULL}"),
    *("doc.k = 'é🙂\"\\\\\\n'", "doc.b = true", "doc.b ≠ false", "doc.o.x = 1", "doc.o.o.x = 2 ∨ doc.o.k = 'x'"),
    *("doc.n = 25", "doc.n = id", "doc.k = name", "doc.n = 0.0000001"),
]
NUMERIC = ["doc.n > 1", "2 ≥ doc.n", "doc.n < -0.3", "doc.n + 1 = 2", "Abs(doc.n) < 1"]
GROUPS = [
    "γ doc.k, COUNT(*), SUM(doc.n), COUNT(doc.n) (d.@)",
    "γ doc.o.x, doc.b, COUNT(*) (d.@)",
    "γ doc.n, COUNT(*) (σ doc.k ≠ 'A' (d.@))",
    "γ doc.b, MIN(doc.n), MAX(doc.k), MIN(doc.absent) (σ id < 7 (d.@))",
    "γ SUM(doc.k), COUNT(doc.absent) (d.@)",
]
OTHERS = [
    "π id, doc.k, doc.o, doc.o.y (d.@)",
    "γ doc.k, AVG(doc.n) (d.@)",
    "σ top > 2 (γ name, MAX(doc.n) → top (σ id < 20 (d.@)))",
    "γ top, COUNT(*) (γ id, MAX(doc.k) → top (σ id < 24 (d.@)))",
    "π id, top (ROLLING MAX(doc.n) OVER 2 ROWS SORT id AS top (σ id < 20 (d.@)))",
    "δ (π doc.k (d.@))",
    "π doc.k (d.@) ∪ π doc.n (d.@)",
    "π doc (σ id = 0 (d.@)) ∪ π doc (σ doc.n = 1 (d.@))",
    "π id, CStr(Coalesce(doc.o, 0)), Coalesce(doc.o.x, doc.n, 0) (d.@)",
    "π id, doc (σ doc.k = 'a' (d.@))",
    "π o.x (π doc.o (σ IsNumeric(doc.n) = true (d.@)))",
    "π L.id, R.id (ρ L (d.@) ⨝ L.doc.k = R.doc.k ρ R (d.@))",
    "π L.id, R.doc.k (ρ L (d.@) ⟕ L.doc.n = R.id ρ R (d.@))",
    "π doc.k (λ 3 (τ id DESC (d.@ ⊎ d.@)))",
    "π id, y (μ y (π id, doc.o.y (d.@)))",
]
HOMES = [
    ("postgres", "jsonb"),
    ("postgres", "json"),
    ("mariadb", "json"),
    pytest.param(("mysql", "json"), marks=pytest.mark.soak),
]
# By query. They are the same for every server.
_FROM_WHOLE_DOCUMENTS = {}


class Documents:
    """Two sessions on one database. `whole` fetches the documents."""

    def __init__(self, url, type_, session, whole):
        self.url, self.type, self.session, self.whole = url, type_, session, whole
        for each in (session, whole):
            each.define(f'connection d from database {{ url: "{url}" }};')

    def store(self, table, texts):
        quoted = (f"'{text}'" if text else "NULL" for text in texts)
        values = ", ".join(f"({number}, 'a', {text})" for number, text in enumerate(quoted))
        columns = f"id int, name varchar(9), doc {self.type}"
        execute(self.url, f"CREATE TABLE {table} ({columns}); INSERT INTO {table} VALUES {values}")

    def agreed(self, query, table):
        """The rows, and how many crossed for each query that was sent."""
        query = query.replace("@", table)
        result = self.session.relation(query).run()
        found = sorted(map(_by_value, result.rows))
        if query not in _FROM_WHOLE_DOCUMENTS:
            _FROM_WHOLE_DOCUMENTS[query] = sorted(map(_by_value, self.whole.relation(query).to_list()))
        assert found == _FROM_WHOLE_DOCUMENTS[query], query
        return [tuple(row) for row in result.rows], [each.rows for each in result.events if each.code == "SCAN"]

    def pushed(self, query, table="plain"):
        found, crossed = self.agreed(query, table)
        assert self.plan(query, table).startswith("PushedScan") and crossed == [len(found)], query
        return found

    def plan(self, query, table="plain"):
        return self.session.relation(query.replace("@", table)).optimized().explain()


def _by_value(value):
    if isinstance(value, dict):
        return repr(sorted((name, _by_value(each)) for name, each in value.items()))
    if isinstance(value, list | relix.Row):
        return repr(list(map(_by_value, value)))
    return repr(value.as_integer_ratio() if type(value) in (int, Decimal) else value)


@pytest.fixture(scope="module", params=HOMES, ids="-".join)
def documents(request):
    server, type_ = request.param
    fresh = fresh_database if server == "postgres" else fresh_mariadb_database
    with (
        fresh(request.getfixturevalue(server)) as url,
        relix.open() as session,
        relix.open(techniques={"json_paths": False}) as whole,
    ):
        found = Documents(url, type_, session, whole)
        found.store("plain", PLAIN)
        found.store("awkward", AWKWARD)
        yield found


def outcomes_of(tests):
    return f"π id, {', '.join(f'({test}) → t{number}' for number, test in enumerate(tests))} (d.@)"


def test_filters_are_pushed(documents):
    tests = [test for test in FILTERS + NUMERIC if test != "doc.k = name"]  # which has to read true as text
    outcomes = documents.pushed(outcomes_of(tests))
    for number, test in enumerate(tests, 1):
        relation = documents.session.relation(f"π id (σ {test} (d.plain))")
        assert sorted(rows(relation)) == sorted(row[:1] for row in outcomes if row[number]), test
        assert relation.optimized().explain().startswith("PushedScan"), test
    assert sorted(documents.pushed("π id (σ doc.k = 'a' (d.@))")) == [(0,), (1,), (4,)]
    assert sorted(documents.pushed("π id (σ doc.k = 'true' (d.@))")) == [(10,), (11,)]
    assert documents.pushed("π id (σ id < 7 ∧ doc.k LIKE 'a_' (d.@))") == [(3,)]


def test_groups_are_pushed(documents):
    found, *_ = map(documents.pushed, GROUPS)
    assert {("a", 3, 123456789012345680, 3), (1, 2, 7, 2), (None, 6, None, 0)} <= set(found)


def test_each_awkward_document_gives_the_same_answer(documents):
    """One at a time, as any of them may have the whole query run again."""
    query = "π id, doc.k, doc.o.x, (doc.n = 9) → nine, (doc.b = true) → b, (doc.k = name) → named (σ {} (d.awkward))"
    expected = {row[0]: _by_value(row) for row in documents.whole.relation(query.format("id ≥ 10")).to_list()}
    for number in (10, *range(len(PLAIN), len(AWKWARD))):
        [row] = documents.session.relation(query.format(f"id = {number}")).to_list()
        assert _by_value(row) == expected[number]
    found, _ = documents.agreed("π id (σ doc.k = 'a' (d.@))", "awkward")
    assert sorted(number for (number,) in found) == [0, 1, 4, 20, 21, 22, 23]


@pytest.mark.soak
def test_all_awkward_documents_together(documents):
    for query in (outcomes_of(FILTERS), *GROUPS):
        documents.agreed(query, "awkward")


@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.soak) for each in range(1, 6))])
def test_random_documents_and_tests(documents, seed):
    draw = random.Random(seed)
    scalars = "0", "1", "1.0", "-2.5", "1e2", "100", '"a"', '"A"', '"1"', '""', "true", "false", "null"

    def document(depth):
        fields = {
            name: document(depth + 1) if name == "o" else draw.choice(scalars) for name in "abo"[: 3 - depth // 2]
        }
        kept = (f'"{name}": {text}' for name, text in fields.items() if draw.random() < 0.8)
        return f"{{{', '.join(kept)}}}" if draw.random() < 0.9 else draw.choice(("[1]", "7", "null"))

    def path():
        return "doc." + "o." * draw.randrange(3) + draw.choice("ab")

    def test():
        constant, other = draw.sample(("0", "1", "-2.5", "100", "'a'", "'1'", "''", "'true'", "NULL"), 2)
        one = draw.choice((f"{path()} = {constant}", f"{path()} ≠ {constant}", f"{path()} ∈ {{{constant}, {other}}}"))
        return draw.choice((one, f"¬({one})")) + (f" {draw.choice('∧∨')} {test()}" if draw.random() < 0.3 else "")

    table = f"random{seed}"
    documents.store(table, [document(0) for _ in range(60)])
    documents.pushed(outcomes_of([test() for _ in range(6)]), table)
    documents.pushed(f"γ {path()} → k, COUNT({path()}) → n, SUM({path()}) → s (σ {test()} (d.@))", table)


def test_jsonb_needs_no_second_try_for_keys_in_another_case(documents):
    if documents.type == "jsonb":
        for query in (GROUPS[0], "π id (σ doc.O.x = 1 ∨ doc.K = 'a' (d.@))"):
            documents.pushed(query, "awkward")


@pytest.mark.parametrize("table", ["plain", pytest.param("awkward", marks=pytest.mark.soak)])
def test_other_operators(documents, table):
    for query in OTHERS:
        documents.agreed(query, table)


def test_only_the_paths_that_are_read_cross(documents):
    query = "γ doc.o.x, MAX(doc.n), COLLECT(doc.N) (σ id = 0 (d.@))"
    assert documents.agreed(query, "plain")[0] == [(1, 1, [1])]
    assert "the source extracts doc.N, doc.n, doc.o.x" in documents.plan(query)
    # Whole documents cannot be read: the number has too many digits.
    documents.store("wide", ['{"n": 2, "wide": [1e40, 1e-40]}'])
    assert rows(documents.session.relation("γ COLLECT(doc.n) (d.wide)")) == [([2],)]


def test_set_operations_compare_documents_by_value(documents):
    documents.store("alike", ['{"a": 1, "b": 2}', '{"b": 2.0, "a": 1}'])
    assert len(rows(documents.whole.relation("π doc (σ id = 0 (d.alike)) ∪ π doc (σ id = 1 (d.alike))"))) == 1


def test_an_error_is_the_local_one(documents):
    for test, message in (("doc.k > 1", "cannot compare"), ("doc.k LIKE 'a%'", "LIKE needs strings")):
        with pytest.raises(relix.QueryExecutionError, match=message):
            documents.session.relation(f"π id (σ {test} (d.plain))").to_list()
    with pytest.raises(relix.QueryExecutionError, match="MAX cannot order values of different types"):
        documents.session.relation("γ MAX(doc.k) (d.plain)").to_list()


def test_a_key_that_is_given_twice_is_refused(documents):
    if documents.type == "json" and "MySQL" not in documents.plan("π doc.k (d.@)"):
        documents.store("twice", ['{"k": 1, "k": 2}'])
        if len(str(documents.whole.sql("d", "SELECT CONCAT(doc) AS t FROM twice").scalar())) > 10:
            with pytest.raises(relix.QueryExecutionError, match="'k' twice"):
                documents.session.relation("π doc.k (d.twice)").to_list()


def test_a_stream_can_try_again(documents):
    documents.store("late", ['{"b": true}', r'{"b": "true"}'])
    with documents.session.relation("π id (σ doc.b = true (d.late))").stream() as stream:
        assert sorted(row[0] for row in stream) == [0, 1]


def test_a_second_try_spoils_no_transaction_or_snapshot(documents):
    query = "π id (σ doc.b = true (d.awkward))"
    session, expected = documents.session, [0, 20, 23]
    with session.transaction("d"):
        assert sorted(row[0] for row in session.relation(query).to_list()) == expected
    two_scans = session.relation(f"π id ({query} ⋈ π id, UCase(name) → upper (d.awkward))")
    assert sorted(row[0] for row in two_scans.to_list()) == expected


def test_a_path_joins_a_local_table(documents):
    for each in (documents.session, documents.whole):
        each.table("wanted", [{"k": "a"}, {"k": "true"}])
    found, _ = documents.agreed("π id (wanted ⋈ π id, doc.k (d.@))", "plain")
    assert sorted(found) == [(0,), (1,), (4,), (10,), (11,)]


def test_long_numbers_keep_every_digit(documents):
    if documents.url.startswith("postgres"):
        documents.store("exact", ['{"n": 12345678901234567890.123456789}', '{"n": 0.000000001}'])
        assert documents.pushed("γ SUM(doc.n) (d.@)", "exact") == [(Decimal("12345678901234567890.12345679"),)]

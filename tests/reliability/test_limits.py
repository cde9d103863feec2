"""Large and deep queries work through every stage, from text and from the builders; larger ones are refused."""

import gzip
import zlib
from functools import reduce
from operator import or_

import pytest

from relix import AnalysisError, ParseError, RelixError, col, fn
from tests.support.databases import execute, rows
from tests.support.servers.web import Reply, serving

DEEPEST = 250


@pytest.fixture
def r(db):
    return db.table("R", [{"a": 1}, {"a": 2}, {"a": -3}])


def answer(db, relation):
    assert relation.explain() and relation.render_json()
    assert db.relation(relation.render()).schema().names == relation.schema().names
    return sorted(rows(relation))


def repeated(times, step, start):
    return reduce(lambda so_far, _: step(so_far), range(times), start)


# Each gives a query of so many levels, and its answer at the limit.
NESTED = {
    "operators": (lambda r, n: repeated(n, lambda x: x.project((col("a") + 1).alias("a")), r), [247, 251, 252]),
    "limits": (lambda r, n: repeated(n, lambda x: x.limit(5), r), [-3, 1, 2]),
    "operands": (lambda r, n: repeated(n + 1, lambda x: r.difference(x), r), []),
    "calls": (lambda r, n: r.project(repeated(n, lambda x: fn("Abs", x), col("a")).alias("a")), [1, 2, 3]),
    "brackets": (lambda r, n: r.project(repeated(n + 1, lambda x: 1 - x, col("a")).alias("a")), [-1, 0, 4]),
    "negations": (lambda r, n: r.select(repeated(n, lambda x: ~x, col("a") == 1)), [1]),
}


@pytest.mark.parametrize(("build", "expected"), NESTED.values(), ids=NESTED)
def test_250_levels_work(db, r, build, expected):
    assert answer(db, build(r, DEEPEST)) == [(each,) for each in expected]


@pytest.mark.parametrize("depth", [DEEPEST + 1, 5000])
@pytest.mark.parametrize("build", [build for build, _ in NESTED.values()], ids=NESTED)
def test_the_builders_refuse_more(r, build, depth):
    with pytest.raises(AnalysisError, match="more than 250 levels"):
        build(r, depth)


@pytest.mark.parametrize("name", ["operators", "calls", "negations"])
def test_250_levels_work_over_a_server(db, postgres_db, name):
    execute(postgres_db, "CREATE TABLE r (a int); INSERT INTO r VALUES (1), (2), (-3)")
    build, expected = NESTED[name]
    assert sorted(rows(build(db.connection("d", postgres_db).relation("d.r"), DEEPEST))) == [(n,) for n in expected]


def test_a_disjunction_of_2000_terms(db, r):
    assert answer(db, r.select(reduce(or_, (col("a") == n for n in range(2, 2002))))) == [(2,)]


def test_a_set_of_50000_members(db, r):
    assert answer(db, r.select(col("a").is_in(range(2, 100_002, 2)))) == [(2,)]


@pytest.mark.parametrize(("more", "expected"), [("", [1, -3]), (", 0.5", [1, -3]), (", -3", [1]), (", NULL", [])])
def test_a_large_set_means_what_a_small_one_does(db, more, expected):
    db.table("R", [{"a": 1}, {"a": 2}, {"a": None}, {"a": -3}])
    members = ", ".join(map(str, range(2, 1200)))
    assert rows(db.relation(f"σ a ∉ {{{members}{more}}} (R)")) == [(each,) for each in expected]


def test_a_union_of_500_inputs(db, r):
    union = reduce(lambda a, b: a.union(b), (r.project((col("a") + n).alias("a")) for n in range(500)))
    assert answer(db, union) == [(n,) for n in range(-3, 502)]


def test_2000_columns(db):
    names = [f"c{n}" for n in range(2000)]
    wide = db.table("Wide", [dict(zip(names, range(2000), strict=True))])
    assert answer(db, wide.project(*reversed(names))) == [tuple(range(1999, -1, -1))]


def test_a_script_has_a_limit(db, tmp_path):
    text = "-- a comment\n" * 1_300_000
    (tmp_path / "long.relix").write_text(text)
    for read in (lambda: db.define(text), lambda: db.relation(text), lambda: db.load("long.relix")):
        with pytest.raises(ParseError, match="at most 16,000,000 characters"):
            read()
    assert "at most 16,000,000 characters" in db.validate(text)[0].message


def test_a_data_path_has_a_limit(db, tmp_path):
    (tmp_path / "deep.json").write_text('{"a":' * 32 + '[{"n": 1}]' + "}" * 32)
    assert rows(db.read_json("deep.json", records=".".join("a" * 32))) == [(1,)]
    with pytest.raises(RelixError, match="at most 32"):
        db.read_json("deep.json", name="Deeper", records=".".join("a" * 33)).to_list()


@pytest.mark.parametrize(("layers", "refusal"), [(1, "larger than 256 MB"), (2, "compressed in another way")])
def test_a_response_that_expands_too_far_is_refused(db, layers, refusal):
    packer = zlib.compressobj(1, wbits=31)
    content = b"".join(packer.compress(b" " * 2**20) for _ in range(257 if layers == 1 else 1)) + packer.flush()
    reply = Reply(
        repeated(layers - 1, gzip.compress, content), headers={"Content-Encoding": ", ".join(["gzip"] * layers)}
    )
    with serving(lambda seen: reply) as web, pytest.raises(RelixError, match=refusal):
        db.define(f'source S from http {{ url: "{web.url}" }};').relation("S").to_list()


def test_a_gzip_that_expands_too_far_is_refused(db, tmp_path):
    (tmp_path / "zeros.csv.gz").write_bytes(gzip.compress(b"0\n" * 500_000) * 300)
    with pytest.raises(RelixError, match=r"zeros\.csv\.gz expands to over 500 times its size"):
        db.read_csv("zeros.csv.gz")

"""INTEGER, DECIMAL(p, s) and DOUBLE, against Python's `decimal`."""

import math
from contextlib import closing
from decimal import ROUND_HALF_UP, Context, Decimal

import pyarrow as pa
import pytest

import relix
from tests.support.databases import Database

NUMBERS = ["0", "0.005", "-0.005", "0.125", "2.5", "-2.5", "99.994", "99.995", "-99.995", "1234.5", "2.675"]
SIZES = {
    "INTEGER": (19, 0),
    "DECIMAL(4, 2)": (4, 2),
    "DECIMAL(2)": (2, 0),
    "DECIMAL(3, 3)": (3, 3),
    "DECIMAL(38, 9)": (38, 9),
}


def rounded(text, size):
    precision, scale = SIZES[size]
    value = Decimal(text).quantize(Decimal(1).scaleb(-scale), ROUND_HALF_UP, Context(prec=60))
    return value if abs(value) < 10 ** (precision - scale) else None


def values(relation):
    return [row[-1] for row in relation.to_list()]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("given", [Decimal, float, str])
def test_a_cast_rounds_half_away_from_zero(db, given, size):
    cast = db.table("T", {"x": [*map(given, NUMBERS), None]}).project(relix.col("x").cast(size, strict=False))
    assert values(cast) == [*(rounded(each, size) for each in NUMBERS), None]
    assert cast.to_arrow().schema.types == [pa.int64() if size == "INTEGER" else pa.decimal128(*SIZES[size])]
    assert db.relation(cast.render()).node == cast.node


@pytest.mark.parametrize("backend", ["postgres", "mariadb", "sqlite", "duckdb"])
def test_each_database_agrees(backend, request, tmp_path):
    is_file = backend in ("sqlite", "duckdb")
    url = f"{backend}:///{tmp_path}/t.db" if is_file else request.getfixturevalue(f"{backend}_db")
    rows = ", ".join(f"({n}, {each})" for n, each in enumerate(NUMBERS))
    with closing(Database(url, tmp_path)) as database:
        database.create(f"CREATE TABLE t (n integer PRIMARY KEY, x numeric(9, 3)); INSERT INTO t VALUES {rows}")
        for size in SIZES:
            assert database.values(f"π TRY_CAST(x AS {size}) (τ n (d.t))") == [rounded(each, size) for each in NUMBERS]
        database.session.define("""
            source Fits from d { table: "t", schema: { n: INTEGER, x: DECIMAL(12, 4) } };
            source Narrow from d { table: "t", schema: { n: DOUBLE, x: DECIMAL(9, 2) } };
        """)
        assert database.relation("σ n = 3 (Fits)").to_arrow().to_pylist() == [{"n": 3, "x": Decimal("0.1250")}]
        assert database.relation("Fits").to_arrow().schema.types == [pa.int64(), pa.decimal128(12, 4)]
        assert repr(database.values("π n (λ 1 (τ n (Narrow)))")) == "[0.0]"
        with pytest.raises(relix.QueryExecutionError, match=r"column 'x' of Narrow holds -?\d+\.\d{3}, which DECIMAL"):
            database.rows("Narrow")
        if not is_file:
            assert "WHERE" in database.sent("σ n = 3 (Fits)")[0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("CAST(9223372036854775807.4 AS INTEGER)", 2**63 - 1),
        ("CAST(-9223372036854775808 AS INTEGER)", -(2**63)),
        ("TRY_CAST(9223372036854775807.5 AS INTEGER)", None),
        ("TRY_CAST(Power(10, 300) AS DECIMAL(38, 0))", None),
        ("TRY_CAST('x' AS INTEGER)", None),
        ("CAST(true AS INTEGER)", 1),
        ("CAST('0.1' AS DOUBLE)", 0.1),
        ("CAST(9007199254740993 AS DOUBLE)", 2.0**53),
    ],
)
def test_edges(db, expression, expected):
    assert repr(db.relation(f"π {expression} (UNIT)").scalar()) == repr(expected)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("CAST(99.995 AS DECIMAL(4, 2))", r"cannot convert 99.995 to DECIMAL\(4, 2\)"),
        ("CAST(1 AS DECIMAL)", r"write DECIMAL\(p, s\)"),
        ("CAST(1 AS DECIMAL(39, 0))", "1 to 38 digits"),
        ("CAST(1 AS DECIMAL(2, 3))", "1 to 38 digits"),
        ("CAST(1 AS INTEGER(4))", "takes no size"),
        ("CAST(1 AS STRING(4))", "takes no size"),
    ],
)
def test_refusals(db, expression, message):
    with pytest.raises(relix.RelixError, match=message):
        db.relation(f"π {expression} (UNIT)").scalar()


def declared(db, folder, kind, size, texts):
    """A relation of one column, `x`, that a source of this kind declares with the size."""
    if kind == "inline":
        return db.define(f"T := [\n| x: {size} |\n" + "".join(f"| {each} |\n" for each in texts) + "];").relation("T")
    if kind == "python":
        db.source("T", {"x": size}, lambda: [(Decimal(each),) for each in texts])
        return db.relation("T")
    lines = ["x", *texts] if kind == "csv" else [f'{{"x": {each}}}' for each in texts]
    (folder / "t").write_text("\n".join(lines))
    return getattr(db, f"read_{kind}")("t", schema={"x": size})


@pytest.mark.parametrize("kind", ["csv", "json", "inline", "python"])
@pytest.mark.parametrize(
    ("size", "arrow", "fitting", "other"),
    [
        ("INTEGER", pa.int64(), ["1", "2.0", "-9223372036854775808"], "1.5"),
        ("DECIMAL(9, 2)", pa.decimal128(9, 2), ["1", "9999999.99"], "0.125"),
        ("DECIMAL(9, 2)", pa.decimal128(9, 2), ["0.5"], "10000000"),
        ("DOUBLE", pa.float64(), ["1", "0.1", "9007199254740992"], "9007199254740993"),
    ],
)
def test_a_declared_column_has_its_size_and_is_never_rounded(db, tmp_path, kind, size, arrow, fitting, other):
    found = declared(db, tmp_path, kind, size, fitting).to_arrow()
    assert found.schema.types == [arrow]
    assert [Decimal(str(each)) for each in found["x"].to_pylist()] == list(map(Decimal, fitting))
    with pytest.raises(relix.QueryExecutionError, match=other):
        declared(db, tmp_path, kind, size, [*fitting, other]).to_list()


def test_a_double_in_a_file_may_be_any_double(db, tmp_path):
    found = values(declared(db, tmp_path, "csv", "DOUBLE", ["1e300", "0.10000000000000001", "-inf", "5e-324", "NaN"]))
    assert found[:-1] == [1e300, 0.1, -math.inf, 5e-324] and math.isnan(found[-1])
    (tmp_path / "commas").write_text("k;x\na;1,5\nb;2,25")
    assert values(db.read_csv("commas", schema={"x": "DOUBLE"})) == [1.5, 2.25]


def test_sizes_inside_arrays_and_structs(db, tmp_path):
    (tmp_path / "t.json").write_text('[{"at": {"xs": [1, 2.5], "n": 3}}, {}]')
    text = 'source T from json("t.json") { schema: { at: { xs: [DECIMAL(5, 2)], n: DOUBLE } } };'
    found = db.define(text).relation("T").to_arrow()
    assert found.schema.types == [pa.struct([("xs", pa.list_(pa.decimal128(5, 2))), ("n", pa.float64())])]
    assert found["at"].to_pylist() == [{"xs": [1, Decimal("2.5")], "n": 3.0}, None]
    with relix.open(base_dir=tmp_path) as again:
        assert again.define(db.definitions()).relation("T").to_arrow() == found

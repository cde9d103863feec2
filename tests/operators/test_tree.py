"""TREE, and what other operators make of its nested column."""

import json
import random

import pyarrow as pa
import pytest

import relix
from relix.algebra.values import display
from tests.operators.parquet_tables import Tables

STAFF = """
Staff := [
| id | boss | name |
| 1  |      | Ann  |
| 2  | 1    | Bo   |
| 3  | 2    | Cy   |
| 4  | 1    | Di   |
| 5  | 9    | Ed   |
];
Org := { TREE id BY boss AS team (Staff) };
"""
CY = {"id": 3, "boss": 2, "name": "Cy", "team": []}
BO = {"id": 2, "boss": 1, "name": "Bo", "team": [CY]}
DI = {"id": 4, "boss": 1, "name": "Di", "team": []}


@pytest.fixture
def db(tmp_path):
    with Tables(tmp_path) as session:
        session.define(STAFF)
        yield session


def nested(rows, siblings):
    return [
        {**row, "kids": nested(rows, [each for each in rows if row["id"] is not None and each["up"] == row["id"]])}
        for row in sorted(siblings, key=lambda row: (row["rank"] is None, -(row["rank"] or 0)))
    ]


@pytest.mark.parametrize("seed", range(8))
def test_random_forests(db, seed):
    rng = random.Random(seed)
    rows = [
        {"id": rng.choice([n] * 5 + [None]), "up": rng.choice([None, *range(-1, n)]), "rank": rng.choice([1, 2, None])}
        for n in range(30)
    ]
    rng.shuffle(rows)
    db.table("R", pa.Table.from_pylist(rows))
    keys = {row["id"] for row in rows} - {None}
    expected = nested(rows, [row for row in rows if row["up"] not in keys])
    tree = db.relation("TREE id BY up ORDER rank DESC AS kids (R)")
    assert [row.as_dict() for row in tree.to_list()] == expected
    assert list(map(json.loads, tree.to_arrow()["kids"].to_pylist())) == [row["kids"] for row in expected]
    assert [text for (text,) in tree.project("CStr(kids)").to_list()] == [display(row["kids"]) for row in expected]
    children = [child for row in expected for child in row["kids"]]
    assert [child for (child,) in tree.unnest("kids").project("kids").to_list()] == children


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π team.name (μ team (Org))", ["Bo", "Di"]),
        ("π below (μ below (π team.team → below (μ team (Org))))", [CY]),
        ("π name (σ team = [] (Org))", ["Ed"]),
        ("π team.name (σ team.team = [{id: 3, boss: 2, name: 'Cy', team: []}] (μ team (Org)))", ["Bo"]),
        ("π name (σ {name: 'Di', id: 4, boss: 1, team: []} ∈ team (Org))", ["Ann"]),
        ("π team (δ (σ id = 1 (Org ⊎ Org)))", [[BO, DI]]),
        ("π x (τ n (π team → x, id → n (σ id = 1 (Org)) ⊎ π 'none', 2 (UNIT)))", [[BO, DI], "none"]),
        ("π name (Org ⋈ π team (TREE id BY boss AS team (π id * 1.0 → id, boss, name (σ id < 5 (Staff)))))", ["Ann"]),
        (
            "π all (TREE id BY up AS all (π id, IIf(id = 1, 5, NULL) → up, team (Org)))",
            [[{"id": 1, "up": 5, "team": [BO, DI], "all": []}]],
        ),
        ("γ COLLECT(team) (σ id = 1 (Org))", [[[BO, DI]]]),
        ("π team (TREE id BY boss AS team (σ id > 9 (Staff)))", []),
    ],
)
def test_the_nested_column_is_plain_data(db, query, expected):
    assert [value for (value,) in db.relation(query).to_list()] == expected


def test_the_nested_column_is_no_text(db):
    with pytest.raises(relix.QueryExecutionError, match="Len needs a string or binary, not the array"):
        db.relation("π Len(team) (Org)").to_list()


def test_fix_walks_down_the_nested_column(db):
    walk = "FIX W (π name, team (Org), π team.name, team.team (μ team (W)))"
    assert sorted(name for name, _ in db.relation(walk).to_list()) == ["Ann", "Bo", "Cy", "Di", "Ed"]


def test_a_hierarchy_ten_thousand_deep(db):
    db.table("Chain", pa.table({"id": range(10_000), "up": range(-1, 9_999)}))
    tree = db.relation("TREE id BY up AS kids (Chain)")
    (root,) = tree.to_list()
    kids, depth = root["kids"], 1
    while kids:
        kids, depth = kids[0]["kids"], depth + 1
    assert depth == 10_000
    assert repr(root).endswith("{id: 9999, up: 9998, kids: []" + "}]" * 9_999 + ")")
    assert tree.to_arrow()["kids"][0].as_py().endswith('{"id":9999,"up":9998,"kids":[]' + "}]" * 9_999)
    assert tree.unnest("kids").project("kids.id").to_list() == [(1,)]


def test_many_children(db):
    db.table("Wide", pa.table({"id": range(30_000), "up": [None, None, *(n % 2 for n in range(29_998))]}))
    children = db.relation("π kids.id (μ kids (TREE id BY up AS kids (Wide)))").to_list()
    assert children == [(n,) for first in (2, 3) for n in range(first, 30_000, 2)]


def test_schema_on_read_rows(db, tmp_path):
    path = tmp_path / "parts.json"
    path.write_text('[{"id": 1, "kids": 7}, {"id": 2, "up": 1, "size": "S"}]')
    db.define(f'source Parts from json("{path}");')
    (root,) = db.relation("TREE id BY up AS kids (Parts)").to_list()
    assert root["kids"] == [{"id": 2, "up": 1, "size": "S", "kids": []}]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", None), ("b", "a"), ("b", "a")], "more than one row whose id is 'b'"),
        ([("a", None), ("b", "b")], "a cycle through the row whose id is 'b'"),
        ([("leaf", "x"), ("x", "y"), ("y", "x")], "a cycle through the row whose id is 'x'"),
    ],
)
def test_what_is_no_forest_is_refused(db, rows, message):
    db.table("R", [{"id": key, "up": parent} for key, parent in rows])
    with pytest.raises(relix.QueryExecutionError, match=message):
        db.relation("TREE id BY up AS kids (R)").to_list()

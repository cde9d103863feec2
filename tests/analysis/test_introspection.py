"""definitions(), the IR report, render_json() and the relix.* relations."""

import json
import sqlite3
from contextlib import closing
from importlib import metadata

import pytest

import relix
from relix.analysis.labels import label_of, op_of
from relix.syntax.parser.parse import parse_relation, parse_script

SCRIPT = """
    connection shop from database { url: "sqlite:///shop.db" };
    source Notes from json("notes.json");
    source Ticks from generator { name: "Range", lo: "-2", hi: "9", step: "4" };
    Bins := csv[
      id, aisle
      1, N
      3, N
    ] references { id -> shop.parts.bin };
    Tally := { γ aisle, MAX(id) → last (σ id > 2 (bins)) };
    Stocked := { σ bin > 0 (shop.parts) ⨝ bin = last Tally };
    Every := { Ticks ∪ Ticks ∪ π id (Bins) };
    def twice(x: NUMBER): NUMBER := { x * 2 };
    def bin(k: NUMBER): RELATION := { σ id = k (Bins) };
    relate "holds" / "sits in" Bins.id -> shop.parts.bin [1..*];
"""


@pytest.fixture
def shop(db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE parts (code TEXT PRIMARY KEY NOT NULL, bin INTEGER)")
    return db.define(SCRIPT)


def rows(db, text):
    return sorted((tuple(row) for row in db.relation(text).to_list()), key=str)


def test_definitions_declare_the_same_again(shop, tmp_path):
    with relix.open(base_dir=tmp_path) as other:
        other.define(shop.definitions())
        assert (tuple(other.statements()), other.ir()) == (tuple(shop.statements()), shop.ir())


def test_definitions_leave_out_queries_and_what_was_replaced(db):
    db.script("A := { UNIT }; query A; B := { A };")
    db.define("namespace n; env; C := { B };").define("a := { EMPTY };")
    assert db.definitions() == "namespace n;\nenv;\nB := { A };\nC := { B };\na := { EMPTY };\n"


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ('url: "postgresql://ann:hunter2@db/x"', 'url: "postgresql://ann:${C_PASSWORD}@db/x"'),
        ('url: "postgresql://a@b:@hunter2/@db/x?db=a@b"', 'url: "postgresql://a@b:${C_PASSWORD}@db/x?db=a@b"'),
        ('url: "pg://db:5432/x?user=a@b&password=hunter2"', 'url: "pg://db:5432/x?user=a@b&password=${C_PASSWORD}"'),
        ('url: "jdbc:sqlserver://db;PWD=a:hunter2@;x=1"', 'url: "jdbc:sqlserver://db;PWD=${C_PASSWORD};x=1"'),
        ('url: "u", password: hunter2', 'url: "u", password: "${C_PASSWORD}"'),
        ('url: "pg://ann:${PW}@db", password: "${PW}"', 'url: "pg://ann:${PW}@db", password: "${PW}"'),
    ],
)
def test_no_password_is_shown(db, given, shown):
    db.define(f"connection c from jdbc {{ {given} }};")
    assert db.definitions() == f"connection c from jdbc {{ {shown} }};\n"
    assert "hunter2" not in f"{db.ir()}{db.statements()}{rows(db, 'relix.connections')}"


def test_ir_report(shop, snapshot):
    assert shop.ir() == snapshot


def test_narrowed_ir_report_with_queries(shop, tmp_path, snapshot):
    model, queries = shop.model().extend_with(parse_script("query Tally; query { δ (Bins) };"), tmp_path)
    assert model.ir(["tally", "Bins"], queries) == snapshot
    with pytest.raises(relix.AnalysisError, match="did you mean 'Tally'"):
        shop.ir(["Taly"])


def test_labels(snapshot):
    texts = [
        *("R", "f(3, 'x')", "UNIT", "π a, b * 2 → c (R)", "ρ T (R)", "ρ T (a, b) (R)", "ρ (a → b) (R)", "δ (R)"),
        *("γ k, SUM(x) → s (R)", "γ COUNT(*) (R)", "γ k (R)", "τ a, b DESC (R)", "λ 10, 5 (R)", "∀ k : a = 1 (R)"),
        *("∀ : a = 1 (R)", "TOP 10, 5 a DESC PER k (R)", "μ OUTER c WITH ORDINALITY i (R)", "R LATERAL f(x)"),
        *(f"R {operator} S" for operator in "⋈×∘÷∪⊎⊔∩−∆"),
        *(f"R {operator} a < b S" for operator in (*"⨝⟕⟖⟗⋉▷", "USEMI", "ASOF")),
        *("R IJOIN DURING (a, b, c, d) S", "WINDOW RANK() SORT t DESC PER k AS c (R)", "SAMPLE 9 ROWS SEED 1 (R)"),
        *("ROLLING SUM(x) OVER 3 ROWS SORT t AS c (R)", "SESSIONIZE t GAP 5 AS c (R)", "SAMPLE 0.2 (R)"),
        *("DOWNSAMPLE t BY '5m' USING AVG FOR 9 ROWS (R)", "PIVOT v BY c (R)", "UNPIVOT (a, b) AS (n, v) (R)"),
    ]
    trees = map(parse_relation, texts)
    assert "\n".join(f"{op_of(each):<20}{each.materialization:<8}{label_of(each)}" for each in trees) == snapshot


def test_render_json(shop):
    schema = '"schema":{"open":true,"columns":[]},"materialization":'
    assert shop.relation("τ é (notes)").render_json() == (
        f'{{"op":"Sort","label":"τ é↑",{schema}"sort","children":['
        f'{{"op":"Relation","label":"Notes [SRC]","relation":"Notes","kind":"SRC",{schema}"stream","children":[]}}]}}'
    )
    children = json.loads(shop.relation("Ticks ∪ Ticks ∪ Every").render_json())["children"]
    assert [child["op"] for child in children] == ["Union", "Relation"]


def test_relations_columns_and_keys(shop):
    assert rows(shop, "π name, kind, materialization (relix.relations)") == [
        ("Bins", "INL", "stream"),
        ("Every", "QR", "set"),
        ("Notes", "SRC", "stream"),
        ("Stocked", "QR", "stream"),
        ("Tally", "QR", "bag"),
        ("Ticks", "SRC", "stream"),
        ("shop.parts", "SRC", "stream"),
    ]
    assert rows(shop, "π row_count (σ name = 'Ticks' (relix.relations))") == [(3,)]
    assert rows(shop, "relix.keys") == [("Bins", 0, 0, "id"), ("shop.parts", 0, 0, "code")]
    assert rows(shop, "relix.schema('notes')") == [("*", "?", 0)]
    assert rows(shop, "relix.find('AISLE')") == [("Bins", "S"), ("Stocked", "S"), ("Tally", "S")]
    assert rows(shop, "relix.connections") == [("shop", "generic")]


def test_plan_says_what_would_be_pushed(shop):
    assert rows(shop, "π node_id, op, pushed, pushed_to (σ query = 'Stocked' (relix.plan))") == [
        (0, "ThetaJoin", False, None),
        (1, "Selection", True, "shop"),
        (2, "Relation", True, "shop"),
        (3, "Relation", False, None),
    ]


def test_dependencies(shop):
    shop.define("Audit := { relix.relations };")
    assert rows(shop, "σ dependent ∈ {'Tally', 'Audit'} (relix.dependencies)") == [("Tally", "Bins")]
    assert rows(shop, "relix.deps('stocked')") == [("Bins",), ("Tally",), ("shop.parts",)]
    assert rows(shop, "relix.impact('Bins')") == [("Every",), ("Stocked",), ("Tally",)]
    assert rows(shop, "relix.unused") == [("Audit",), ("Every",), ("Notes",), ("Stocked",)]
    assert rows(shop, "relix.cycles") == rows(shop, "relix.deps('nothing')") == []


def test_a_view_over_the_catalog_sees_later_declarations(db):
    before = db.define("Names := { π name (relix.relations) };").relation("Names")
    db.define("Later := { UNIT };")
    assert rows(db, "Names") == [("Later",), ("Names",)]
    assert before.count() == 1


def test_a_def_does_not_disturb_the_derived_relations(shop):
    shop.define("def LCase(s: STRING): STRING := { 'x' };")
    assert rows(shop, "relix.funcs('User')") == [("LCase", 1, "S"), ("bin", 1, "relation"), ("twice", 1, "N")]


def test_events_are_those_of_the_last_run(shop):
    shop.relation("Tally").run()
    assert ("INLINE-001",) in rows(shop, "π code (relix.rules)")


def test_every_entry_of_the_catalog_runs_with_its_heading(shop):
    entries = rows(shop, "relix.catalog")
    assert len(entries) == 18
    for name, kind, _, code in entries:
        result = shop.relation(f"{name}('Bins')" if kind == "TVF" else name).run()
        assert result.schema.code == code
    components = [tuple(row) for row in shop.relation("relix.version").to_list()]
    assert [kind for _, kind, _ in components[:3]] == ["engine", "function-library", "facade"]
    assert {("http", "connector"), ("cp-sat", "solver"), ("pymysql", "driver")} <= {each[:2] for each in components}
    assert ("duckdb", "driver", metadata.version("duckdb")) in components

"""Faults in declarations, and `validate`."""

import pytest

import relix
from tests.support.wording import in_any_python

TABLES = "Orders := csv[\n id, amount\n 1, 5\n]; Items := csv[\n id, label\n 1, a\n];"
CONNECTION = 'connection c from database { url: "postgresql://ann:hunter2@db/shop" };'

SCRIPTS = [
    "query Order;",
    "query { shop.orders };",
    "query { relix.plans };",
    "query { relix.deps };",
    "query { π Rond(amount) (Orders) };",
    "query { σ SUM(amount) > 1 (Orders) };",
    "query { π ROW_NUMBER() (Orders) };",
    "query { Round(1) };",
    "query { Orders(1) };",
    "Orders := { δ (Orders) };",
    "A := { B }; B := { C }; C := { A };",
    "def f(x: NUMBER): NUMBER := { g(x) }; def g(x: NUMBER): NUMBER := { f(x) };",
    "def f(): RELATION := { V }; V := { f() };",
    "def f(x: NUMBER): NUMBER := { x * amount };",
    "def f(x: NUMBER): STRING := { x * 2 };",
    "def f(x: NUMBER, X: NUMBER): NUMBER := { x };",
    "def f(x: STRING): RELATION := { σ id = x (Orders) };",
    "def f(): RELATION := { Orders }; query { π f() (Orders) };",
    "def f(x: NUMBER): RELATION := { Orders }; query { f(id) };",
    CONNECTION + "\n" + CONNECTION,
    'source S from shop { table: "t", schema: { a: NUMBER } };',
    'source S from csv("s.csv") { schema: { } };',
    'source S from csv("s.csv") { schema: { a: NUMBER, A: STRING } };',
    'source S from csv("s.csv") { header: false };',
    'source S from generator { name: "Prime" };',
    'source S from generator { name: "Range", lo: "1" };',
    'source S from generator { name: "Range", lo: "1", hi: "2.5" };',
    'source S from generator { name: "Range", lo: "1", hi: "2", step: "0" };',
    'source S from generator { name: "Range", lo: "1", hi: "2", stp: "1" };',
    "T := csv[ day ] schema { days: DATE };",
    "T := csv[ day ] schema { day: ANY };",
    "T := csv[ day\n2024-02-30\n] schema { day: DATE };",
    'relate "r" Orders.id -> Item.id;',
    'relate "r" Orders.id -> Items.ids;',
    'relate "r" Orders(id, amount) -> Items.id;',
    'relate "r" Orders.id -> Items.id [2..1];',
    'relate symmetric "r" Orders.id -> Items.id;',
    'relate symmetric "r" / "s" Orders.id -> Orders.id;',
    'relate "r" Orders.id -> Items.id; relate "R" orders(ID) -> Items.id;',
    "T := csv[ a ] references { b -> Orders.id };",
    "query { σ id = $p (Orders) }; query { σ label LIKE $P (Items) };",
    'import "missing.relix";',
    'import "loop.relix";',
    'import "broken.relix";',
    'import "binary.relix";',
    'import Hidden from "lib.relix";',
    'import source Shown from "lib.relix";',
]


@pytest.fixture
def db(db, tmp_path):
    (tmp_path / "lib.relix").write_text("private Hidden := { UNIT }; Shown := { Hidden };")
    (tmp_path / "loop.relix").write_text('import "loop.relix";')
    (tmp_path / "broken.relix").write_text("Fine := { UNIT };\nBroken := { Nothing };")
    (tmp_path / "binary.relix").write_bytes(b"\xff\xfe")
    return db.define(TABLES)


def test_messages(db, tmp_path, snapshot):
    messages = []
    for script in SCRIPTS:
        with pytest.raises(relix.AnalysisError) as caught:
            db.script(script)
        messages.append(str(caught.value).replace(str(tmp_path), "…"))
        (found,) = db.validate(script)
        assert (found.severity, found.line, found.column) == ("error", caught.value.line, caught.value.column)
    assert in_any_python("\n\n".join(messages)) == snapshot


def test_validate_finds_every_fault_and_none_that_follows_from_another(db):
    found = db.validate("""
        A := { π amout, nope (σ idd > 1 ∧ amount = "x" (Orders)) };
        OnA := { π anything (A) };
        B := { σ id = = 1 (Orders) };
        OnB := { B ∪ Unknown };
        C := { Orders }
        D := { Orders };
        query { OnA ∪ OnB ∪ C ∪ D };
        query { π a (Orders) ∪ π b (Items) };
    """)
    assert [(each.line, each.message.split(";")[0].lower()) for each in found] == [
        (2, "orders has no column 'amout'"),
        (2, "orders has no column 'nope'"),
        (2, "orders has no column 'idd'"),
        (2, "cannot compare a number with a string"),
        (4, "expected a value, but found '='"),
        (5, "unknown relation 'unknown'"),
        (7, "expected '"),
        (9, "orders has no column 'a'"),
        (9, "items has no column 'b'"),
    ]


def test_a_file_that_cannot_be_imported_excuses_unknown_names(db):
    assert len(db.validate('import "missing.relix"; query Something;')) == 1


def test_validate_installs_nothing(db):
    assert db.validate("V := { Orders }; query V;") == []
    assert "V" not in db.definitions()


def test_warnings(db):
    found = db.validate('T := [\n| a |\n| "x" |\n];\nquery { TOP 1 id (TOP 2 id ASC (TOP 3 id DESC (Orders))) };')
    assert [(each.severity, each.line, each.column) for each in found] == [("warning", 1, 1), ("warning", 5, 15)]


@pytest.mark.parametrize("text", ["\0", "`", '"', ":= [", "{" * 999, ";;;", 'import "\0";', 'import "";', "\ud800"])
def test_validate_never_raises(db, text):
    assert db.validate(text)[0].severity == "error"

"""What is allowed but draws a warning."""

import pytest

import relix

TABLES = """
A := csv[\nid, name\n1, x\n2, x\n]; B := csv[\nid, size\n1, 5\n1, 5\n]; C := csv[\nname, id\nx, 1\nx, 1\n];
source D from json("d.json");
"""


@pytest.fixture(scope="module")
def db():
    with relix.open() as session:
        yield session.define(TABLES)


@pytest.mark.parametrize(
    ("query", "warning"),
    [
        ("A ⋉ A.id = 1 ∧ size > 2 B", "does not relate its two sides"),
        ("A ⋉ A.id = 1 ∨ size > 2 B", None),
        ("A ⋉ A.id = 1 ∧ D.x = A.id D", None),
        ("A ⨝ A.id < B.id B", "renames its right side's 'id' to 'id_r'"),
        ("A ⟗ A.id = B.id B", "'id' to 'id_r'"),
        ("A ⟕ C.id = A.id C", "right side's 'name' to 'name_r';"),
        ("A ⨝ A.id = B.id B", None),
        ("A ⟕ USING (id) C", None),
        ("A × B", None),
        ("C ⋈ σ id > 0 (A)", "matches on name, id, though id is a key of its right side"),
        ("A ⋈ B", None),
        ("C ⋈ C", None),
        ("π id, size (B) − π size, id (B)", "pairs columns by position"),
        ("π id, size (B) ⊔ π size, id (B)", None),
        ("σ EXISTS (π id, size (B) ∪ π size, id (B)) (A)", "pairs columns by position"),
        ("σ name LIKE '%_x%' (A)", "_ matches any one character"),
        ("σ name LIKE '%_x_y' (A)", None),
        ("σ name LIKE '%!_%' ESCAPE '!' (A)", None),
        ("σ name LIKE 'x%' (A)", None),
    ],
)
def test_in_queries_views_and_defs(db, query, warning):
    for script in (f"query {{ {query} }};", f"V := {{ {query} }};", f"def f(): RELATION := {{ {query} }};"):
        found = [(each.severity, warning in each.message) for each in db.validate(script)]
        assert found == ([("warning", True)] if warning else [])


def test_only_the_script_itself_is_judged():
    with relix.open() as db:
        db.define(TABLES + "V := { A ⟗ A.id = B.id B };")
        assert db.validate("query { δ (V) };") == []


def test_a_view_without_braces_is_accepted():
    script = "V := π {a: 'x;'} → s (σ id ∈ {1} (A)); -- done\nW := V;"
    with relix.open() as db:
        db.define(TABLES)
        assert [(each.severity, each.line) for each in db.validate(script)] == [("warning", 1), ("warning", 2)]
        assert db.define(script).relation("W").to_list() == [({"a": "x;"},)]
        assert db.definitions().endswith("W := { V };\n")

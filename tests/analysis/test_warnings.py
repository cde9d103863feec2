"""What is allowed but draws a warning."""

import warnings

import pytest

import relix
from relix import asc, col

TABLES = """
A := csv[\nid, name\n1, x\n2, x\n]; B := csv[\nid, size\n1, 5\n1, 5\n]; C := csv[\nname, id\nx, 1\nx, 1\n];
source D from json("d.json");
"""


def warnings_of(call):
    """Each must point at the line of `call`, a lambda."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    for each in caught:
        assert (each.category, each.filename, each.lineno) == (
            relix.RelixWarning,
            __file__,
            call.__code__.co_firstlineno,
        )
    return [str(each.message) for each in caught]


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
        ("π id, size (B) ⊔ π size, id (B)", None),
        ("σ EXISTS (A ⟗ A.id = B.id B) (C)", "'id' to 'id_r'"),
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
    for entry, text in [
        (db.relation, query),
        (db.script, f"query {{ {query} }};"),
        (db.define, f"V := {{ {query} }};"),
    ]:
        assert [warning in each for each in warnings_of(lambda: entry(text))] == [True] * bool(warning)  # noqa: B023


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


@pytest.mark.parametrize(
    ("build", "warning"),
    [
        (lambda a, b: a.join(b, col("A.id") < col("B.id")), "'id' to 'id_r'"),
        (lambda a, b: a.semi_join(b, "size > 2"), "does not relate its two sides"),
        (lambda a, b: a.select(col("name").like("%_x%")), "_ matches any one character"),
        (lambda a, b: a.top(None, "id", 1), "TOP keeps the smallest"),
        (lambda a, b: a.top(None, col("id"), 1), "TOP keeps the smallest"),
        (lambda a, b: a.top(None, asc("id"), 1), None),
        (lambda a, b: a.full_join(b, "id"), None),
        (lambda a, b: a.fix("R", lambda r: r.semi_join(b, "size > 2")), "does not relate its two sides"),
    ],
)
def test_a_method_warns_once_at_its_callers_line(db, build, warning):
    with warnings.catch_warnings(record=True, action="always") as caught:
        built = build(db.relation("A"), db.relation("B"))
        db.relation(built.node).union(built.optimized()).limit(5).count()
    expected = [(True, __file__, build.__code__.co_firstlineno)] if warning else []
    assert [(warning in str(each.message), each.filename, each.lineno) for each in caught] == expected


def test_a_file_warns_with_its_place_and_its_views_do_not_warn_again(tmp_path):
    (tmp_path / "lib.relix").write_text(TABLES + "V := { TOP 1 id (A) };", encoding="utf-8")
    with relix.open(base_dir=tmp_path) as db:
        (found,) = warnings_of(lambda: db.load("lib.relix"))
        assert found.startswith("lib.relix:") and "TOP keeps the smallest" in found
        assert warnings_of(lambda: db.relation("V").to_list()) == []


def test_a_warning_that_is_an_error_declares_nothing(db):
    with warnings.catch_warnings(action="error"), pytest.raises(relix.RelixWarning):
        db.define("Doubtful := { TOP 1 id (A) };")
    assert "Doubtful" not in db.definitions()

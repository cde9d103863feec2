"""The rewriter as a whole: what it reports, what it leaves alone, and queries of unusual size."""

import pytest

import relix

pytestmark = pytest.mark.slow


TABLE = "V0 := [\n| a | b |\n| 1 | 2 |\n| 500 | 3 |\n];\n"


def codes(relation):
    return [each.code for each in relation.rewrites()]


def parses_back(session, relation):
    return session.relation(relation.render()).node == relation.node


def chain(body, length):
    return TABLE + "".join(f"V{i} := {{ {body.format(i=i, V=f'V{i - 1}')} }};\n" for i in range(1, length + 1))


def test_a_query_is_improved_without_its_files(tmp_path):
    with relix.open(base_dir=tmp_path) as session:
        session.define("""
            source Orders from csv("./orders.csv") {
                header: true, schema: { order_id: NUMBER, customer_id: NUMBER, status: STRING, amount: NUMBER } };
            BigOpenOrders := { σ status = 'OPEN' (σ amount > 100 (Orders)) };
        """)
        rewritten = session.relation("π customer_id, amount (BigOpenOrders)").optimized()
    assert rewritten.render() == (
        'π customer_id, amount (σ (status = "OPEN") ∧ (amount > 100) (π customer_id, status, amount (Orders)))'
    )
    assert [(each.code, each.target) for each in rewritten.events()] == [
        (code, "query[1]") for code in ("INLINE-001", "RENAME-002", "SEL-002", "PROJ-004")
    ]


def test_a_firing_says_where(db):
    [firing] = db.relation("C × δ (δ (B))").optimized().rewrites()
    assert firing.detail == "dropped a δ of a set, over B"


def test_a_parameter_moves_like_a_constant_and_stays_in_the_text(db):
    rewritten = db.relation("σ $id = A.id ∧ y > $least + 0 (A ⨝ A.id = B.id B)", id=1, least=5).optimized()
    assert rewritten.render() == "(σ A.id = $id (A)) ⨝ A.id = B.id (σ (y > $least) ∧ (B.id = $id) (B))"
    assert [row["y"] for row in rewritten.to_list()] == [10]


def test_a_view_that_names_something_private_keeps_its_name(tmp_path):
    library = "private Secret := [\n| a |\n| 1 |\n| 2 |\n];\nOpen := { σ a > 1 (Secret) };\nOuter := { δ (Open) };"
    (tmp_path / "library.relix").write_text(library, "utf-8")
    with relix.open(base_dir=tmp_path) as session:
        session.define('import { Outer } from "library.relix"; Secret := [\n| a |\n| 9 |\n];')
        rewritten = session.relation("Outer").optimized()
        assert rewritten.render() == "δ (Open)"
        assert [tuple(row) for row in rewritten.to_list()] == [(2,)]


def test_a_view_with_two_readers_is_still_computed_once(db):
    rewritten = db.relation("π total (σ id = 1 (Totals)) ⊎ π id (σ s = 'q' (Totals))").optimized()
    assert "SEL-007" not in codes(rewritten)
    assert rewritten.render().count("γ id, s, SUM(x) → total (A)") == 2


def test_a_chain_of_filters_becomes_one():
    with relix.open() as session:
        rewritten = session.define(chain("π a, b (σ a ≠ {i} ({V}))", 200)).relation("V200").optimized()
        assert rewritten.render().count("σ") == 1
        assert [tuple(row) for row in rewritten.to_list()] == [(500, 3)]


@pytest.mark.parametrize(
    "body",
    [
        "π a + 1 → a, b (σ a ≠ {i} ({V}))",
        "π Abs(a - {i}) → a, b ({V})",
        "σ {V}.a ≠ {i} ({V})",
        "σ a ≠ {i} ({V} ⊎ V0)",
        "{V} ⊎ {V}",
        "{V} ⊎ σ a > {i} ({V})",
        "π {V}.a, X.b ({V} ⨝ {V}.a = X.a ρ X ({V}))",
    ],
)
def test_a_long_chain_of_views_gives_short_text_that_parses_back(body):
    with relix.open() as session:
        rewritten = session.define(chain(body, 200)).relation("V200").optimized()
        assert len(rewritten.render()) < 30_000
        assert parses_back(session, rewritten)


def test_a_relation_used_twice_at_each_of_50_levels(db):
    relation = db.relation("B")
    for level in range(50):
        swapped = relation.project("y → id", "id → y")
        relation = relation.select(f"y > {level} + 1").union_all(swapped).limit(level + 1)
    assert codes(relation.optimized()).count("EXPR-001") == 50
    assert repr(relation).endswith("…>")


def test_2000_columns(tmp_path):
    with relix.open(base_dir=tmp_path) as session:
        schema = ", ".join(f"c{i}: NUMBER" for i in range(2000))
        session.define(f'source Wide from csv("wide.csv") {{ schema: {{ {schema} }} }};')
        rewritten = session.relation("π c7 (σ X.c1999 > 1 (Wide ⨝ Wide.c0 = X.c0 ρ X (Wide)))").optimized()
    assert rewritten.render() == (
        "π c7 ((π c0, c7 (Wide)) ⨝ Wide.c0 = X.c0 (π c0 (ρ X (σ c1999 > 1 (π c0, c1999 (Wide))))))"
    )


def test_500_unions_of_one_table_become_one_selection(db):
    rewritten = db.relation(" ∪ ".join(f"σ y = {i} (B)" for i in range(2, 502))).optimized()
    assert codes(rewritten) == ["SEL-010"]
    assert parses_back(db, rewritten)
    assert sorted(row["y"] for row in rewritten.to_list()) == [7, 10]


def test_2000_alternatives_reach_both_inputs(db):
    rewritten = db.relation(f"σ {' ∨ '.join(f'(k = {i} ∧ y = {i})' for i in range(2000))} (B × C)").optimized()
    assert codes(rewritten) == ["SEL-005", "JOIN-001"]
    assert parses_back(db, rewritten)

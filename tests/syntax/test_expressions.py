"""Each text with its canonical form, which shows how it was read."""

import pytest

from relix.syntax.parser.parse import parse_aggregate, parse_item, parse_relation, parse_scalar, parse_sort_key
from relix.syntax.render.renderer import render

SCALARS = [
    ("a=1 or b=2 and not c=3", "(a = 1) ∨ ((b = 2) ∧ (¬(c = 3)))"),
    ("a=1 AND b=2 AND c=3", "((a = 1) ∧ (b = 2)) ∧ (c = 3)"),
    ("a=1 ∧ (b=2 ∧ c=3)", "(a = 1) ∧ ((b = 2) ∧ (c = 3))"),
    ("a-b-c*d/e", "a - b - c * d / e"),
    ("a-(b-c)", "a - (b - c)"),
    ("a+(b+c)", "a + (b + c)"),
    ("((a*b))+-c", "a * b + -c"),
    ("- -a", "-(-a)"),
    ("-(a*b)", "-(a * b)"),
    ("a<-1", "a < -1"),
    ("a--1", "a"),
    ("a /* x */ + -- y\n b", "a + b"),
    ("a || b + c", "a + (b + c)"),
    ("a * b % 2 + 1", "Mod(a * b, 2) + 1"),
    ("a <> 1", "a ≠ 1"),
    ("(a + b) >= c", "a + b ≥ c"),
    ("(a > b) = TRUE", "(a > b) = true"),
    ("IIf(a > 1, 1.50, 2.5E-3)", "IIf((a > 1), 1.50, 2.5E-3)"),
    ("a is null", "a = ⊥"),
    ("a IS NOT NULL", "a ≠ ⊥"),
    ("a != null", "a ≠ ⊥"),
    ("a = (null)", "a = (⊥)"),
    ("Coalesce(null, a)", "Coalesce(⊥, a)"),
    ("a not in {}", "a ∉ {}"),
    ("a in {b}", "a ∈ {b}"),
    ("a in [1, 2]", "a ∈ [1, 2]"),
    ("a = {b, c: 2}", "a = {b: b, c: 2}"),
    ("a not like 'x%'", 'a NOT LIKE "x%"'),
    (r"""'it''s \"so\"\t\\'""", r'''"it's \"so\"\t\\"'''),
    ("'-- ${X} /*'", '"-- ${X} /*"'),
    ("time '09:30:00'", "TIME '09:30'"),
    ('TIMESTAMP "2024-03-01T10:30:00+01:00"', "TIMESTAMP '2024-03-01T09:30:00Z'"),
    ("DURATION 'PT90M'", "DURATION 'PT1H30M'"),
    ("date > DATE '2024-03-01'", "`date` > DATE '2024-03-01'"),
    ("Fix(order) + Asc(in)", "Fix(`order`) + Asc(`in`)"),
    ("`a.b`.`c``d`.größe", "`a.b`.`c``d`.größe"),
    ("`plain` = $p", "plain = $p"),
    ("ſum + ın", "ſum + ın"),
]

RELATIONS = [
    ("A ∪ B ∩ C ⋈ D − E", "((A) ∪ ((B) ∩ ((C) ⋈ (D)))) − (E)"),
    ("A union B UNION C", "((A) ∪ (B)) ∪ (C)"),
    ("A minus B except C diff D", "(((A) − (B)) − (C)) − (D)"),
    ("A inter B symdiff C uall D ounion E", "((((A) ∩ (B)) ∆ (C)) ⊎ (D)) ⊔ (E)"),
    ("A cross B div C compose D join E", "((((A) × (B)) ÷ (C)) ∘ (D)) ⋈ (E)"),
    ("A |>< a=b B ><| a=c C |><| a=d D", "(((A) ⟕ a = b (B)) ⟖ a = c (C)) ⟗ a = d (D)"),
    ("A semi a=b B anti a=c C usemi a=d D", "(((A) ⋉ a = b (B)) ▷ a = c (C)) USEMI a = d (D)"),
    ("σ p=1 (A) ⋈ B", "(σ p = 1 (A)) ⋈ (B)"),
    ("A >< x = y per", "(A) ⨝ x = y (`per`)"),
    ("A ⨝ x = y f (1)", "(A) ⨝ x = y (f(1))"),
    ("A ⨝ x = y (B)", "(A) ⨝ x = y (B)"),
    ("A LATERAL f(x + 1) ⋈ B", "((A) LATERAL f(x + 1)) ⋈ (B)"),
    ("dee × dum", "(UNIT) × (EMPTY)"),
    ("σx=1(R)", "σ x = 1 (R)"),
    ("select select > 1 (`Top`)", "σ `select` > 1 (`Top`)"),
    ("π a->b(R)", "π a → b (R)"),
    ("π not, (a > 1) → order (R)", "π `not`, (a > 1) → order (R)"),
    ("ρ N (a)", "ρ N (a)"),
    ("ρ N (a) (R)", "ρ N(a) (R)"),
    ("ρ N (δ (R))", "ρ N (δ (R))"),
    ("rename (top, b) (R)", "ρ (top, b) (R)"),
    ("ρ (a -> b, b -> a) (R)", "ρ (a → b, b → a) (R)"),
    ("order by Len(s) desc, desc asc (R)", "τ Len(s) DESC, `desc` (R)"),
    ("τ `by` (R)", "τ `by` (R)"),
    ("limit 0, 5 (R)", "λ 5 (R)"),
    ("λ 10,5(R)", "λ 10, 5 (R)"),
    ("group by max, count(*) -> count (R)", "γ `max`, COUNT(*) → count (R)"),
    ("γ a sum (x), argmax(x, y), (R)", "γ a, SUM(x), ARGMAX(x, y) (R)"),
    ("γ a, Len(b) → n (R)", "γ a, Len(b) → n (R)"),
    ("unnest outer c with ordinality i (R)", "μ OUTER c WITH ORDINALITY i (R)"),
    ("μ outer with ordinality i (R)", "μ outer WITH ORDINALITY i (R)"),
    ("forall a,b: c>1 (R)", "∀ a, b : c > 1 (R)"),
    ("∀:c>1 (R)", "∀ : c > 1 (R)"),
    ("top 1, 2 a desc per k (R)", "TOP 1, 2 a DESC PER k (R)"),
    ("A asof a >= b ties(last) B", "(A) ASOF a ≥ b (B)"),
    (
        "A asof inner a > b within duration 'PT5M' ties (first) B",
        "(A) ASOF INNER a > b WITHIN DURATION 'PT5M' TIES(FIRST) (B)",
    ),
    ("A ijoin met_by (s, e, B.s, B.e) B", "(A) IJOIN MET_BY (s, e, B.s, B.e) (B)"),
    ("window lag(a, 2) τ t per k as n (R)", "WINDOW LAG(a, 2) SORT t PER k AS n (R)"),
    ("rolling sum(a) over all rows sort t as n (R)", "ROLLING SUM(a) OVER ALL ROWS SORT t AS n (R)"),
    ("sessionize t gap 5 per k as s (R)", "SESSIONIZE t GAP 5 PER k AS s (R)"),
    ('downsample t by "5m" using avg for 3 rows (R)', "DOWNSAMPLE t BY '5m' USING AVG FOR 3 ROWS (R)"),
    ("pivot v by k per g (R)", "PIVOT v BY k PER g (R)"),
    ("unpivot(a,b) as (n,v) (R)", "UNPIVOT (a, b) AS (n, v) (R)"),
    ("sample 0.25 seed 0 (R)", "SAMPLE 0.25 SEED 0 (R)"),
    ("sample 3 rows (R)", "SAMPLE 3 ROWS (R)"),
]


@pytest.mark.parametrize(
    ("parse", "text", "canonical"),
    [
        *((parse_scalar, *case) for case in SCALARS),
        *((parse_relation, *case) for case in RELATIONS),
        (parse_item, "a > 1 -> big", "(a > 1) → big"),
        (parse_sort_key, "amount desc", "amount DESC"),
        (parse_aggregate, "sum(amount) -> `the total`", "SUM(amount) → `the total`"),
    ],
)
def test_text_is_read_and_rendered(parse, text, canonical):
    tree = parse(text)
    assert render(tree) == canonical
    assert parse(canonical) == tree
    assert parse(render(tree, ascii=True)) == tree


def test_ascii_text_uses_keywords():
    tree = parse_relation("π a → b (σ ¬(a ≤ 1 ∨ a ∉ {2} ∨ a ≠ ⊥) (A ⨝ x = y B)) − C")
    assert render(tree, ascii=True) == (
        "(PROJECT a -> b (SELECT NOT (((a <= 1) OR (a NOT IN {2})) OR (a != NULL)) ((A) >< x = y (B)))) DIFF (C)"
    )


def test_a_node_knows_its_place():
    where = parse_relation("π a (\n  σ total > 1 (R))").input.where
    assert (where.span.line, where.span.column, where.span.end - where.span.start) == (2, 5, len("total > 1"))

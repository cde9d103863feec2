"""The tests that stand for comparisons, and the brackets that hold a subquery."""

import pytest

from relix.errors import ParseError
from relix.syntax.parser.parse import parse_relation
from relix.syntax.render.renderer import render
from tests.support.lowering import value


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("a BETWEEN 1 AND 2 AND b = 3", "a ≥ 1 ∧ a ≤ 2 ∧ b = 3"),
        ("a NOT BETWEEN b AND c", "a < b ∨ a > c"),
        ("between BETWEEN matches AND any", "between ≥ matches ∧ between ≤ `any`"),
        ("s ~ p", "REGEXP_LIKE(s, p) = true"),
        ("s NOT MATCHES 'x'", "¬(REGEXP_LIKE(s, 'x') = true)"),
        ("s !~* p", "¬(REGEXP_LIKE(s, p, 'i') = true)"),
        ("a > ALL {1, b}", "a > 1 ∧ a > b"),
        ("a = SOME (b, c)", "a = b ∨ a = c"),
        ("a = any (1)", "a = 1"),
        ("a = all", "a = `all`"),
        ("a NOT IN (1, 2)", "a ∉ {1, 2}"),
        ("a IN (b)", "a ∈ b"),
        ("(a, b) ≠ (1, 2)", "¬(a = 1 ∧ b = 2)"),
        ("(a, b, c) ≥ (1, 2, 3)", "a > 1 ∨ (a = 1 ∧ (b > 2 ∨ (b = 2 ∧ c ≥ 3)))"),
        ("(a, b) IN {(1, 2), (3, 4)}", "(a = 1 ∧ b = 2) ∨ (a = 3 ∧ b = 4)"),
        ("POSITION('a' IN s) = SUBSTRING(s FOR 2)", "STRPOS(s, 'a') = SUBSTRING(s, 1, 2)"),
        ("(order - 1) * (top) = (limit NOT IN (1, 2))", "(`order` - 1) * `top` = (`limit` ∉ {1, 2})"),
        ("(a + diff) = (Fix(x))", "a + `diff` = Fix(x)"),
        ("a = (PROJECT -b (S))", "a = (π -b (S))"),
        ("a = ANY (SELECT NOT b = 1 (S))", "a ∈ (σ ¬(b = 1) (S))"),
        ("a <> ALL (DISTINCT(S))", "a ∉ (δ (S))"),
        ("EXISTS(db.A JOIN f(1)) AND exists = 1", "EXISTS ((db.A) ⋈ (f(1))) ∧ `exists` = 1"),
        ("EXISTS (E⁺ OVER (a, b))", "EXISTS (CLOSURE a, b (E))"),
    ],
)
def test_a_short_form_is_its_long_one(short, long):
    tree = parse_relation(f"σ {short} (R)")
    assert tree == parse_relation(f"σ {long} (R)")
    assert tree == parse_relation(render(tree)) == parse_relation(render(tree, ascii=True))


def test_a_relation_may_be_called_matches():
    assert render(parse_relation("Teams ⋉ (a = b) Matches")) == "(Teams) ⋉ a = b (Matches)"


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("5 NOT BETWEEN NULL + 1 AND 3", True),
        ("2 BETWEEN 3 AND 1", False),
        ("NULL + 1 = ANY {}", False),
        ("NULL + 1 = ALL {}", True),
        ("NULL + 1 > 0 IS UNKNOWN", True),
        ("NULL + 1 > 0 IS NOT FALSE", True),
        ("true IS TRUE", True),
        ("NULL IS TRUE", False),
        ("(1, NULL + 1) < (2, 0)", True),
        ("(1, NULL + 1) = (1, 0)", None),
        ("(1, 2) NOT IN {(3, NULL + 1)}", True),
        ("'Ann' ~* '^a'", True),
    ],
)
def test_its_truth(test, expected):
    assert value(f"({test})") is expected


@pytest.mark.parametrize(
    "form",
    ["({} BETWEEN a AND b)", "({} = ANY {{a, b}})", "(({}, a) < (b, c))", "CASE {} WHEN a THEN 1 WHEN b THEN 2 END"],
)
def test_forms_that_double_at_each_level_are_refused(form):
    text = "x"
    for _ in range(40):
        text = form.format(text)
    with pytest.raises(ParseError, match="more than 50,000 parts"):
        parse_relation(f"π {text} (R)")

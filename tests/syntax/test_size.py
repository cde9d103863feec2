"""Deep and long expressions."""

import pytest

from relix.errors import ParseError
from relix.syntax.parser.parse import parse_relation, parse_script
from relix.syntax.render.renderer import render

pytestmark = pytest.mark.slow


NESTED = {
    "inputs": lambda n: "σ a - 1 > 0 ∧ a < 9 (" * n + "R" + ")" * n,
    "operands": lambda n: "R ∪ R ⋈ (" * n + "R" + ")" * n,
    "brackets": lambda n: "(" * n + "R" + ")" * n,
    "calls": lambda n: "π " + "f(" * n + "a > 1" + ")" * n + " (R)",
    "arrays": lambda n: "π " + "[" * n + "a" + "]" * n + " (R)",
    "negations": lambda n: "σ " + "¬" * n + "a = 1 (R)",
    "signs": lambda n: "π " + "- " * n + "a (R)",
}


@pytest.mark.parametrize("nested", NESTED.values(), ids=NESTED)
def test_250_levels_parse_and_render(nested):
    tree = parse_relation(nested(250))
    assert parse_relation(render(tree)) == tree


@pytest.mark.parametrize("depth", [251, 20_000])
@pytest.mark.parametrize("nested", NESTED.values(), ids=NESTED)
def test_more_are_refused(nested, depth):
    with pytest.raises(ParseError, match="more than 250 levels"):
        parse_relation(nested(depth))


def test_a_type_has_a_limit_of_its_own():
    with pytest.raises(ParseError, match="more than 64 levels"):
        parse_script('source S from json("s") { schema: { a: ' + "{ a: " * 200 + "NUMBER" + "}" * 200 + "} };")


@pytest.mark.parametrize(
    "text",
    [
        "σ " + " ∨ ".join(f"a = {n}" for n in range(2000)) + " (R)",
        "σ a ∈ {" + ", ".join(map(str, range(20_000))) + "} (R)",
        "π " + " + ".join(["a"] * 3000) + " (R)",
        " ∪ ".join(f"R{n}" for n in range(500)),
        " − ".join(f"R{n}" for n in range(1500)),
        "R" + " ⨝ a = b S" * 1500,
    ],
    ids=["or", "set", "sum", "union", "difference", "join"],
)
def test_a_long_chain_is_not_nesting(text):
    tree = parse_relation(text)
    assert render(tree) == text
    assert parse_relation(render(tree, ascii=True)) == tree

"""The manual's bill of materials and PageRank, on other data than the page's."""

import random
import re
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest

PAGE = (Path(__file__).parents[3] / "docs/language/recursion.md").read_text(encoding="utf-8")


def run_example(db, name):
    """The relation that the page's block gives this name."""
    (block,) = (each for each in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if f"\n{name} = " in f"\n{each}")
    variables = {"db": db}
    exec(block.replace("web.links", "Web"), variables)
    return variables[name]


@pytest.mark.parametrize("seed", range(2))
def test_parts_that_are_reached_in_many_ways(db, seed):
    rng, names = random.Random(seed), ["bike", *"abcdefg"]
    lines = [(*sorted(rng.sample(range(len(names)), 2)), rng.choice([1, 1, 2])) for _ in range(20)] + [(0, 1, 1)] * 2
    rows = [{"line": n, "assembly": names[a], "part": names[b], "quantity": q} for n, (a, b, q) in enumerate(lines)]
    db.table("Parts", rows)
    needed = Counter(bike=1)
    for assembly, part, quantity in sorted(lines):
        needed[names[part]] += needed[names[assembly]] * quantity
    assert dict(run_example(db, "needed").to_list()) == needed - Counter(bike=1)


def test_pages_without_links_in_or_out(db):
    rng = random.Random(0)
    links = [(rng.randrange(25), rng.randrange(10, 40)) for _ in range(90)]
    db.table("Web", [{"page": a, "target": b} for a, b in links])
    expected = nx.pagerank(nx.DiGraph(links), tol=1e-12)
    found = {page: float(rank) / len(expected) for page, rank in run_example(db, "ranks").to_list()}
    assert found == pytest.approx(expected, abs=1e-6)

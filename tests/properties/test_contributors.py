"""Contributors against the reference evaluator. `RELIX_TREES=5000`, or a range such as `700:701`, picks other seeds."""

import os
from collections import Counter
from contextlib import suppress
from itertools import product
from random import Random

import pytest

import relix
from tests.properties.generator.cases import generate
from tests.properties.generator.data import exact
from tests.properties.generator.options import FUNCTIONS, OPERATORS, Options
from tests.properties.generator.scalars import Scalars
from tests.properties.generator.storage import store
from tests.properties.generator.trees import unary
from tests.properties.reference.operators import select
from tests.properties.reference.tables import key_of
from tests.properties.reference.values import RunError, UndeterminedError

SEEDS = range(*map(int, os.environ.get("RELIX_TREES", "20").split(":")))
BATCH = 20

MONOTONE = frozenset(
    {"σ", "π", "ρ", "δ", "τ", "view", "×", "⨝", "⋉", "⋈", "∘", "∪", "⊎", "⊔", "∩", "μ", "IJOIN", "UNPIVOT"}
)
# A result row of these is also made again by its contributors alone, though other rows may then appear beside it.
SUFFICIENT = MONOTONE | {"γ", "∀", "⟕", "⟖", "⟗", "▷", "−", "ASOF", "DOWNSAMPLE", "÷", "USEMI", "PIVOT"}


def question(seed, operators, size=6):
    """A random query, a test that some of its rows pass if one is found, and the query under that test."""
    options = Options(
        operators=operators, errors=False, long_numbers=False, size=size, functions=FUNCTIONS - {"representations"}
    )
    case, random = generate(seed, options), Random(f"where {seed}")
    for _ in range(10):
        with suppress(UndeterminedError, RunError):
            where = Scalars(random, options, case.tree.table).test()
            wanted = unary(f"σ {where.text}", case.tree, select, where)
            if wanted.table and wanted.table.rows and not case.tree.table.open:
                return case, where.text, wanted
    return case, None, case.tree


def ask(case, where, folder):
    """For each table, the positions of its rows that contribute. Their text gives the same rows."""
    with relix.open(threads=1) as session:
        for table in case.tables:
            store(session, table, folder, Random(f"{case.seed} {table.name}"))
        query = session.define(case.definitions).relation(case.query)
        found, positions = query.contributors(where), {}
        assert set(found) == {table.name for table in case.tables}
        for leaf in (node for node in case.tree.nodes() if node.operator == "table"):
            names = leaf.table.names
            rows = found[leaf.text].to_list()
            bag = Counter(key_of({name: exact(value) for name, value in row.as_dict().items()}, names) for row in rows)
            assert session.relation(found[leaf.text].render()).count() == len(rows)
            positions[leaf] = [at for at, row in enumerate(leaf.table.rows) if key_of(row, names) in bag]
            assert bag == Counter(key_of(leaf.table.rows[at], names) for at in positions[leaf]), "each copy, once"
        return positions


def run_on(tree, positions):
    """The reference's bag of rows, when each table has only its rows at these positions."""
    for leaf, kept in positions.items():
        tree = tree.replaced(leaf, leaf.table.with_rows(leaf.table.rows[at] for at in kept))
    if tree.table is None:
        raise RunError("it fails on these rows")
    return Counter(key_of(row, sorted(name for name in row if row[name] is not None)) for row in tree.table.rows)


def rows_that_derive(node, memo):
    """An independent account of a monotone query: for each distinct row, the table rows in any derivation of it.

    An operator is applied to each row, or pair of rows, of its inputs alone.
    """
    if node not in memo:
        found = {}
        if node.operator == "table":
            made = [(row, {(node, at)}) for at, row in enumerate(node.table.rows)]
        else:
            sides = [[None, *rows_that_derive(each, memo).values()] for each in node.inputs]
            is_union = node.operator in "∪⊎⊔"
            made = []
            for given in product(*sides):
                if sum(each is not None for each in given) == (1 if is_union else len(given)):
                    tables = [s.table.with_rows([g[0]] if g else []) for s, g in zip(node.inputs, given, strict=True)]
                    used = set().union(*(each[1] for each in given if each))
                    made += [(row, used) for row in node.apply(*tables).rows]
        for row, used in made:
            found.setdefault(key_of(row, node.table.names), (row, set()))[1].update(used)
        memo[node] = found
    return memo[node]


def seeds_from(first):
    return range(first, min(first + BATCH, SEEDS.stop))


@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_a_monotone_query_gives_the_same_rows_from_its_contributors_and_none_is_idle(first, tmp_path):
    for seed in seeds_from(first):
        case, where, wanted = question(seed, MONOTONE)
        story = f"{case}\nwhere {where}"
        try:
            found = ask(case, where, tmp_path)
        except Exception as error:
            error.add_note(story)
            raise
        assert run_on(wanted, found) == run_on(wanted, {}), story
        used = set().union(*(rows for _, rows in rows_that_derive(wanted, {}).values()))
        assert {(leaf, at) for leaf, kept in found.items() for at in kept} == used, story


@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_any_query_has_contributors_that_are_rows_of_its_sources(first, tmp_path):
    for seed in seeds_from(first):
        case, where, wanted = question(seed, OPERATORS)
        try:
            found = ask(case, where, tmp_path)
        except relix.AnalysisError as error:
            assert "cannot be traced" in str(error), f"{case}\nwhere {where}"
            continue
        except Exception as error:
            error.add_note(f"{case}\nwhere {where}")
            raise
        # With one operator that is not monotone, at the top, fewer rows below cannot change what it gave.
        if case.tree.operator in SUFFICIENT and all(
            node.operator in {*MONOTONE, "table"} for node in case.tree.nodes()[:-1]
        ):
            with suppress(RunError, UndeterminedError):
                assert run_on(wanted, found) >= run_on(wanted, {}), f"{case}\nwhere {where}"

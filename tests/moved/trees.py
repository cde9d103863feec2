"""Random trees over moved tables, against the reference evaluator."""

from dataclasses import dataclass, field
from random import Random

import relix
from tests.moved.homes import all_stored
from tests.properties.generator.cases import generate
from tests.properties.generator.options import SQL_OPERATORS, Options
from tests.properties.generator.storage import schema_text
from tests.properties.reference.values import SCALARS

# Trees that share a session, and whose tables are loaded together.
BATCH = 50

_FLAT = {
    "operators": SQL_OPERATORS | {"WINDOW", "ROLLING", "TOP", "SESSIONIZE", "DOWNSAMPLE", "ASOF", "IJOIN", "UNIT"},
    "types": frozenset(SCALARS),
}
_SIMPLE = {
    "operators": frozenset({"σ", "π", "ρ", "λ", "τ", "γ", "δ", "view"}),
    "functions": frozenset({"IIf", "Coalesce", "YEAR", "MONTH", "DAY", "LIKE", "∈", "COUNT", "SUM", "MIN", "MAX"}),
    "size": 3,
}
# Most trees keep to what a database might take, so that it is the database that is tested.
_KINDS = ({}, _FLAT, _SIMPLE, _FLAT)
_JOINING = {
    **_SIMPLE,
    "operators": frozenset({"σ", "π", "τ", "λ", "γ", "δ", "⨝", "⟕", "⟖", "⟗", "⋉", "▷", "⋈", "∪", "⊎"}),
    "functions": _SIMPLE["functions"] | {"AVG"},
    "types": frozenset(SCALARS),
    "size": 6,
}
# Between two databases, it is the ways of moving less data.
_SPLIT_KINDS = ({}, _JOINING, _FLAT, _JOINING)


@dataclass
class Tally:
    trees: int = 0
    pushed_whole: int = 0
    problems: list = field(default_factory=list)


def run_trees(homes, seeds, tally=None, **session_options):
    """Each tree runs rewritten, and every third as written too. A tree that disagrees is shrunk, and told of."""
    tally = tally or Tally()
    limits = {"ordered": False, "documents": False, "long_numbers": all(home.holds_long_numbers for home in homes)}
    kinds = _KINDS if len(homes) == 1 else _SPLIT_KINDS
    for start in range(0, len(seeds), BATCH):
        cases = [generate(seed, Options(**limits, **kinds[seed % 4])) for seed in seeds[start : start + BATCH]]
        for case, (problem, is_whole) in zip(cases, _outcomes(cases, homes, session_options), strict=True):
            tally.trees += 1
            tally.pushed_whole += is_whole
            if problem:
                smallest = case.shrunk(lambda part: _outcomes([part], homes, session_options)[0][0])
                tally.problems.append(f"{smallest}\n{_outcomes([smallest], homes, session_options)[0][0] or problem}")
    return tally


def _outcomes(cases, homes, session_options):
    moved = [[_move(case, table, homes) for table in case.tables] for case in cases]
    with all_stored(homes), relix.open(**{"threads": 1, **session_options}) as session:
        session.define("".join(home.declaration for home in homes))
        return [_outcome(session, case, tables) for case, tables in zip(cases, moved, strict=True)]


def _move(case, table, homes):
    """Gives the table's declaration, and how it is stored."""
    home, name = homes[int(table.name[1:]) % len(homes)], f"{table.name}_{case.seed}"
    storage = home.add(name, table, Random(name))
    binding = f'table: "{home.prefix}{name}", schema: {schema_text(table)}'
    return f"source {table.name} from {home.name} {{ {binding} }};", storage


def _outcome(session, case, tables):
    """What is wrong, if anything, and whether the tree was one native query."""
    relation = session.define("".join(declaration for declaration, _ in tables) + case.definitions).relation(case.query)
    # These would not fit the tables of the next case.
    heads = [node.declaration.partition(":= {")[0] for node in case.tree.nodes() if node.declaration]
    session.define("".join(f"{head}:= {{ UNIT }};" for head in heads))
    rewritten = relation.optimized()
    for way in (rewritten, relation.as_written())[: 1 + (case.seed % 3 == 0)]:
        try:
            problem = case.disagreement(way)
        except Exception as error:
            problem = f"crashed: {error!r}"
        if problem:
            plan = "" if problem.startswith("crashed") else way.explain()
            return "\n".join([*(storage for _, storage in tables), plan, problem]), False
    return None, rewritten.plan().plan.op == "PushedScan"

"""Random trees over moved tables, against the reference evaluator."""

from dataclasses import dataclass, field, replace
from random import Random

import relix
from relix.planning.techniques.context import TECHNIQUES
from tests.cross_backend.homes import all_stored
from tests.properties.generator.cases import Disagreement, generate
from tests.properties.generator.options import ENGINE_OPERATORS, SQL_OPERATORS, Options
from tests.properties.generator.storage import schema_text
from tests.properties.reference.values import ANY, SCALARS, STRING

# Trees that share a session. Those of one kind share their tables too, which take longer to make than to query.
BATCH = 64

_FLAT = {
    "operators": SQL_OPERATORS | {"WINDOW", "ROLLING", "TOP", "SESSIONIZE", "DOWNSAMPLE", "ASOF", "IJOIN", "UNIT"},
    "types": frozenset(SCALARS),
}
_SIMPLE = {
    "operators": frozenset({"σ", "π", "ρ", "λ", "τ", "γ", "δ", "view"}),
    "functions": frozenset({"IIf", "Coalesce", "YEAR", "MONTH", "DAY", "LIKE", "∈", "COUNT", "SUM", "MIN", "MAX"}),
    "size": 3,
}
# What an index or a key could answer. Nothing is computed, so a number may be stored as floating point.
_LOOKUPS = {
    "operators": frozenset({"σ", "τ", "λ", "γ", "δ", "⨝", "⟕", "⋉", "▷", "TOP"}),
    "functions": frozenset({"∈", "LIKE", "COUNT", "MIN", "MAX"}),
    "types": frozenset(SCALARS),
    "lookups": 0.8,
    "floats": True,
    "size": 2,
}
# Where collations and character sets show: text as the key of a join or a group, and its extremes.
_TEXT = {**_LOOKUPS, "operators": frozenset({"γ", "δ", "⨝", "⟕", "⋉", "⋈"}), "types": frozenset({STRING})}
_JSON = {**_SIMPLE, "types": frozenset({ANY, STRING}), "json_columns": 1, "lookups": 0.4}
_ENGINE = {**_SIMPLE, "operators": ENGINE_OPERATORS | {"σ", "⨝", "LATERAL"}, "types": frozenset(SCALARS), "size": 2}
# Most trees keep to what a database might take, so that it is the database that is tested.
_KINDS = ({}, _FLAT, _LOOKUPS, _SIMPLE, _FLAT, _LOOKUPS, _JSON, _TEXT, _ENGINE)
_JOINING = {
    **_SIMPLE,
    "operators": frozenset({"σ", "π", "τ", "λ", "γ", "δ", "⨝", "⟕", "⟖", "⟗", "⋉", "▷", "⋈", "∪", "⊎"}),
    "functions": _SIMPLE["functions"] | {"AVG"},
    "types": frozenset(SCALARS),
    "size": 6,
}
# Between two databases, it is the ways of moving less data.
_SPLIT_KINDS = ({}, _JOINING, _FLAT, _JOINING, {**_LOOKUPS, "size": 4}, _ENGINE)


@dataclass
class Tally:
    trees: int = 0
    in_engine: int = 0  # with an operator that no database is sent
    pushed_whole: int = 0
    wrong_answers: list = field(default_factory=list)
    needless_errors: list = field(default_factory=list)

    @property
    def problems(self):
        return self.wrong_answers + self.needless_errors

    def include(self, other):
        self.trees += other.trees
        self.in_engine += other.in_engine
        self.pushed_whole += other.pushed_whole
        self.wrong_answers += other.wrong_answers
        self.needless_errors += other.needless_errors


def run_trees(homes, seeds, **session_options):
    """Each tree runs rewritten, and every third as written too. A tree that disagrees is shrunk, and told of."""
    tally = Tally()
    for start in range(0, len(seeds), BATCH):
        cases = [_generate(seed, homes) for seed in seeds[start : start + BATCH]]
        for case, (problem, is_whole) in zip(cases, _outcomes(cases, homes, session_options), strict=True):
            tally.trees += 1
            tally.in_engine += any(node.operator in ENGINE_OPERATORS for node in case.tree.nodes())
            tally.pushed_whole += is_whole
            if problem:
                found = tally.wrong_answers if problem.is_wrong_answer else tally.needless_errors
                found.append(_smallest(case, problem, homes, session_options))
    return tally


def forced_techniques(batch):
    """The techniques of a batch of trees. These tables are too small for cost to choose many, so most are forced."""
    random = Random(batch)
    return {each: random.random() < 0.7 for each in TECHNIQUES} if batch % 3 else {}


def _generate(seed, homes):
    kinds = _KINDS if len(homes) == 1 else _SPLIT_KINDS
    kind = seed % len(kinds)
    options = Options(
        ordered=False,
        documents=homes[0].holds_documents,
        long_numbers=all(home.holds_long_numbers for home in homes),
        **kinds[kind],
    )
    if not all(home.holds_json for home in homes):
        options = replace(options, json_columns=0)
    return generate(seed, options, data_seed=seed - seed % BATCH + kind)


def _smallest(case, problem, homes, session_options):
    """Describes the smallest part of a case that disagrees in the same way."""
    found = {case: problem}

    def fails(part):
        ((outcome, _),) = _outcomes([part], homes, session_options)
        if outcome and outcome.is_wrong_answer == problem.is_wrong_answer:
            found[part] = outcome
        return part in found

    smallest = case.shrunk(fails)
    return f"{smallest}\n{found[smallest]}"


def _outcomes(cases, homes, session_options):
    tables = {(case.data_seed, table.name): table for case in cases for table in case.tables}
    moved = {key: _move(table, homes) for key, table in tables.items()}
    with all_stored(homes), relix.open(**{"threads": 1, **session_options}) as session:
        session.define("".join(home.declaration for home in homes))
        return [_outcome(session, case, [moved[case.data_seed, each.name] for each in case.tables]) for case in cases]


def _move(table, homes):
    """Gives the table's declaration, and how it is stored."""
    home = homes[0 if table.documents else int(table.name[1:]) % len(homes)]
    name = f"{table.name}_{table.data_seed}"
    storage = home.add(name, table, Random(name))
    if table.documents:
        return f"{table.name} := {{ {home.name}.{name} }};", storage
    binding = f'table: "{home.prefix}{name}", schema: {schema_text(table)}'
    return f"source {table.name} from {home.name} {{ {binding} }};", storage


def _outcome(session, case, tables):
    """What is wrong, if anything, and whether the tree was one native query."""
    plan = ""
    try:
        relation = _relation(session, case, "".join(declaration for declaration, _ in tables))
        rewritten = relation.optimized()
        for way in (rewritten, relation.as_written())[: 1 + (case.seed % 3 == 0)]:
            if problem := case.disagreement(way):
                plan = way.explain()
                break
        else:
            return None, rewritten.plan().plan.op == "PushedScan"
    except Exception as error:
        problem = Disagreement(f"crashed: {error!r}", is_wrong_answer=False)
    return replace(problem, description="\n".join([*(storage for _, storage in tables), plan, str(problem)])), False


def _relation(session, case, sources):
    session.define(sources + case.definitions)
    try:
        return session.relation(case.query)
    finally:
        # These would not fit the tables of the next case.
        heads = [node.declaration.partition(":= {")[0] for node in case.tree.nodes() if node.declaration]
        session.define("".join(f"{head}:= {{ UNIT }};" for head in heads))

"""Random queries with their answers.

case = generate(seed, Options(ordered=False, documents=False))
...  # declare each of case.tables under its name, wherever it is stored
session.define(case.definitions)
assert not case.disagreement(session.relation(case.query)), case
"""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from random import Random

import relix
from relix.errors import AnalysisError, Mistake, QueryExecutionError
from tests.properties.generator.data import StoredTable, exact
from tests.properties.generator.grower import Grower
from tests.properties.generator.options import Options
from tests.properties.generator.storage import schema_text
from tests.properties.generator.trees import Tree
from tests.properties.reference.expressions import listed
from tests.properties.reference.tables import key_of, ties
from tests.properties.reference.values import ANY, RunError, UndeterminedError, display


def generate(seed, options=None, data_seed=None):
    """Cases of one `data_seed` and the same options draw on the same tables."""
    options, data_seed = options or Options(), seed if data_seed is None else data_seed
    grower = Grower(Random(seed), options, Random(f"data {data_seed}"))
    cases = (Case(seed, grower.query(), options.floats, data_seed) for _ in range(20))
    return next(case for case in cases if not _holds_a_mistake(case))


def _holds_a_mistake(case):
    """Whether it is refused on purpose, as a sort by a constant is. Nothing is read, so no file need exist."""
    # A run learns the fields of documents, so it refuses what it would if they had been declared.
    for is_declared in {True, not any(table.documents for table in case.tables)}:
        with relix.open() as session:
            for table in case.tables:
                schema = f"{{ schema: {schema_text(table)} }}" if is_declared or not table.documents else ""
                session.define(f'source {table.name} from json("absent.json") {schema};')
            try:
                session.define(case.definitions).relation(case.query)
            except AnalysisError as error:
                if isinstance(error, Mistake):
                    return True
    return False


@dataclass(frozen=True)
class Disagreement:
    """A wrong answer, or else an error where there is an answer."""

    description: str
    is_wrong_answer: bool = True

    def __str__(self):
        return self.description


@dataclass(frozen=True)
class Case:
    seed: int
    tree: Tree
    floats: bool = False
    data_seed: int = 0

    @property
    def query(self):
        return self.tree.text

    @property
    def definitions(self):
        """The views and functions that the query uses."""
        return "".join(f"{node.declaration}\n" for node in self.tree.nodes() if node.declaration)

    @property
    def tables(self):
        return [StoredTable.of(node.text, node.table, self.floats, self.data_seed) for node in self._leaves()]

    def _leaves(self):
        return [node for node in self.tree.nodes() if node.operator == "table"]

    @property
    def _must_fail(self):
        """Otherwise it may: the row that fails could be discarded, or lose to another, before it is evaluated."""
        operator, clause = self.tree.operator, self.tree.text.removesuffix(f"({self.tree.inputs[0].text})")
        return operator == "π" or (operator in "σγ" and not re.search("∧|∨|ARGM|MIN|MAX|ORDER BY", clause))

    def __str__(self):
        tables = "".join(f"{node.text}: {_shown(node.table.names, node.table.rows)}\n" for node in self._leaves())
        return f"seed {self.seed}\n{tables}{self.definitions}{self.query}"

    def disagreement(self, relation):
        """Runs the query's `relation`, and says how its outcome is wrong, if it is."""
        expected = self.tree.table
        try:
            result = relation.run()
        except QueryExecutionError as error:
            overflowed = self.tree.digits.may_overflow and "38" in str(error)
            return None if expected is None or overflowed else Disagreement(f"needless error: {error}", False)
        names = list(result.schema.names)
        rows = [dict(zip(names, map(self._exact, row), strict=True)) for row in result.rows]
        if expected is None:
            return Disagreement(f"no error, but {_shown(names, rows)}") if self._must_fail else None
        if not expected.open and names != expected.names:
            return Disagreement(f"columns {names}, expected {expected.names}")
        if not _same_rows(rows, expected, list(dict.fromkeys(expected.names + names))):
            return Disagreement(f"got      {_shown(names, rows)}\nexpected {_shown(expected.names, expected.rows)}")
        return _texts_in_arrow(relation, expected)

    def _exact(self, value):
        return Fraction(repr(value)) if self.floats and isinstance(value, float) else exact(value)

    def shrunk(self, fails):
        """The smallest subtree, over the fewest rows, for which `fails(case)` still holds."""
        case = next((part for node in self.tree.nodes() if fails(part := replace(self, tree=node))), self)
        for index in range(len(case._leaves())):
            for position in reversed(range(len(case._leaves()[index].table.rows))):
                leaf = case._leaves()[index]
                fewer = leaf.table.with_rows(leaf.table.rows[:position] + leaf.table.rows[position + 1 :])
                with suppress(RunError, UndeterminedError):
                    smaller = replace(self, tree=case.tree.replaced(leaf, fewer))
                    case = smaller if fails(smaller) else case
        return case


def _texts_in_arrow(relation, expected):
    """Holds Arrow to the same answer where an ANY column has only text, which it could give as JSON."""
    for column in expected.columns:
        texts = [row.get(column.name) for row in expected.rows]
        if column.type == ANY and {type(text) for text in texts if text is not None} == {str}:
            found = relation.to_arrow()[column.name].to_pylist()
            if Counter(map(repr, found)) != Counter(map(repr, texts)):
                return Disagreement(f"to_arrow() gives {found} for {column.name}, expected {texts}")
    return None


def _same_rows(rows, expected, names):
    floats = [value for row in expected.rows for value in row.values() if isinstance(value, float)]

    def nearest(value):
        close = (known for known in floats if math.isclose(known, value, rel_tol=1e-12))
        return next(close, value) if isinstance(value, float) else value

    def bag(some):
        return Counter(key_of({name: nearest(value) for name, value in row.items()}, names) for row in some)

    remaining = iter(rows)
    return len(rows) == len(expected.rows) and all(
        bag(tied) == bag(next(remaining) for _ in tied) for tied in ties(expected.rows)
    )


def _shown(names, rows):
    def cell(value):
        return repr(value) if isinstance(value, str | float) else display(value)

    return f"({listed(names)}) " + " ".join(f"({listed(cell(row.get(name)) for name in names)})" for row in rows)

"""Grows a tree one operator at a time, keeping only the steps whose answer the language defines."""

from contextlib import suppress
from itertools import count

from tests.properties.generator import (
    binary_steps,
    data,
    engine_steps,
    solving_steps,
    subquery_steps,
    summary_steps,
    unary_steps,
)
from tests.properties.generator.scalars import Scalars
from tests.properties.generator.trees import Tree
from tests.properties.reference.values import ANY, SCALARS, RunError, UndeterminedError

STEPS = (
    unary_steps.STEPS
    | summary_steps.STEPS
    | binary_steps.STEPS
    | solving_steps.STEPS
    | engine_steps.STEPS
    | {"subquery": subquery_steps.subquery}
)
WEIGHTS = {"subquery": 4} | {
    "σ": 9,
    "π": 6,
    "γ": 4,
    "τ": 3,
    "λ": 2,
    "view": 2,
    "ρ": 2,
    "δ": 2,
    "⨝": 2,
    "⟕": 2,
    "WINDOW": 2,
    "μ": 2,
}
OVER_DOCUMENTS = {"σ", "π", "ρ", "view", "δ", "τ", "λ", "γ", "∀", "μ", "TOP", "WINDOW", "ROLLING", "SESSIONIZE"}
OVER_DOCUMENTS |= {"subquery"}
OVER_DOCUMENTS |= {"×", "⨝", "⟕", "⋉", "▷", "USEMI", "∪", "⊎", "∩", "−", "∆", "⊔", "PIVOT", "UNPIVOT", "SAMPLE"}
MAX_ROWS, MAX_COLUMNS, MAX_TEXT = 60, 12, 2500


class Grower:
    def __init__(self, random, options, data_random):
        self.random, self.options, self._numbers = random, options, count(1)
        tables = {name: data.typed_table(data_random, options, name) for name in ("R1", "R2", "R3")}
        if options.documents and ANY in options.types and data_random.random() < 0.3:
            tables["Docs"] = data.document_table(data_random, options, "Docs")
        self.tables = [Tree("table", name, lambda table=table: table) for name, table in tables.items()]
        self._views = []

    def fresh(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def some(self, things, fewest, most):
        return self.random.sample(things, min(len(things), self.random.randint(fewest, most)))

    def scalars(self, table):
        return Scalars(self.random, self.options, table)

    def sound(self, tree):
        if tree.table is None:
            raise UndeterminedError("only the last operator may fail")
        return tree

    def query(self):
        tree = self._grown(self.random.choice(self.tables), self.random.randint(1, self.options.size))
        ending = self.random.random()
        with suppress(UndeterminedError):
            if ending < 0.06 and not tree.table.open:
                floats = unary_steps.extension(tree, self.scalars(tree.table).floating(), self.fresh("c"))
                return floats if self.options.errors else self.sound(floats)
        return self._failing(tree) if ending > 0.94 and self.options.errors else tree

    def _failing(self, tree):
        names = sorted({"π", "σ", "γ"} & _possible_over(tree) & {"π", *self.options.operators})
        for _ in range(20):
            with suppress(UndeterminedError):
                last = STEPS[self.random.choice(names)](self, tree, self.scalars(tree.table))
                if last.table is None:
                    return last
        return tree

    def partner(self, tree, may_be_open=False):
        """A second input: another table, a view met before, or the first input again."""
        start = self.random.choice(self.tables * 2 + self._views * 2 + [tree])
        grown = self._grown(start, self.random.choice([0, 0, 0, 1, 1, 2]))
        if grown.table.open and (grown.operator == "PIVOT" or not may_be_open):
            return self.sound(unary_steps.project(self, grown, self.scalars(grown.table)))
        return grown

    def _grown(self, tree, steps):
        for _ in range(steps):
            tree = self.step(tree)
        return tree

    def step(self, tree, among=frozenset(STEPS)):
        """`tree` under one more operator, or as it is if none is found that suits."""
        names = sorted(self.options.operators & among & _possible_over(tree))
        for _ in range(5 if names else 0):
            name = self.random.choices(names, [WEIGHTS.get(name, 1) for name in names])[0]
            for _ in range(3):
                with suppress(UndeterminedError, RunError):
                    grown = self.sound(STEPS[name](self, tree, self.scalars(tree.table)))
                    if self._worth_keeping(grown, tree):
                        self._views += [grown] * (name == "view")
                        return grown
        return tree

    def _worth_keeping(self, tree, before):
        table = tree.table
        if len(table.rows) > MAX_ROWS or len(table.columns) > MAX_COLUMNS or len(tree.text) > MAX_TEXT:
            return False
        if ANY not in self.options.types and tree.operator == "⊔" and any(c.type not in SCALARS for c in table.columns):
            return False
        newly_empty = before.table.rows and not table.rows
        newly_wide = tree.digits.may_overflow and not before.digits.may_overflow
        if newly_wide and not self.options.errors:
            return False
        # A lookup that finds nothing is where a server's rounding shows.
        share = 0.1 if newly_wide else max(0.1, self.options.lookups**2)
        return not (newly_empty or newly_wide) or self.random.random() < share


def _possible_over(tree):
    if not tree.table.open:
        return set(STEPS)
    # Some of the names that PIVOT makes cannot be written, so π goes first.
    return {"π"} if tree.operator == "PIVOT" else OVER_DOCUMENTS

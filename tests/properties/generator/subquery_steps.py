"""Ways to put a σ or a π with a subquery, or a LATERAL over one, on a tree."""

from dataclasses import replace

from tests.properties.generator.scalars import pick
from tests.properties.generator.trees import Tree, unary
from tests.properties.generator.unary_steps import extension, projection, selection
from tests.properties.reference import expressions as e
from tests.properties.reference import operators, subqueries
from tests.properties.reference.operators import Item
from tests.properties.reference.values import ANY, NUMBER, SCALARS, RunError

INSIDE = {"σ", "π", "ρ", "δ", "τ", "λ", "γ", "TOP"}


class Correlated:
    """A relation that reads the row of `left` through its qualifier."""

    def __init__(self, grower, left):
        self.grower, self.qualifier = grower, grower.fresh("O")
        self.left = unary(f"ρ {self.qualifier}", left, operators.rename, self.qualifier)
        self.scalars = grower.scalars(self.left.table)
        self.source = grower.partner(left)
        self._row = pick(grower.random, left.table.rows or [{}])
        # A copy, so that the partner of no later step is taken for it.
        self._start = self.body = Tree("table", self.source.text, lambda: self.source.table)
        self._inner = self.source.table
        if self.scalars.chance(0.85):
            self.body = grower.sound(selection(self.body, self._test()))
        for _ in range(grower.random.choice([0, 0, 1, 2])):
            self.body = grower.step(self.body, INSIDE)

    def _outer(self, column):
        return replace(
            e.reference(column, self.qualifier, column.name), compute=lambda _: self._row.get(column.name), column=None
        )

    def _test(self):
        random, own = self.grower.random, self.grower.scalars(self.body.table)
        pairs = [(a, b) for a in own.columns(*SCALARS, ANY) for b in self.left.table.columns if a.type == b.type]
        terms = [
            e.compare(own.reference(a), random.choice("=====≠<≥" if a.type in SCALARS else "=≠"), self._outer(b))
            for a, b in (pick(random, pairs) for _ in range(random.choice([1, 1, 1, 2])))
        ]
        if own.chance(0.4):
            terms.insert(random.randint(0, len(terms)), own.test(1))
        if own.chance(0.15):
            terms.append(e.is_null(self._outer(pick(random, self.left.table.columns)), own.chance(0.8)))
        return e.connect(random.choice("∧∧∧∧∧∨"), *terms) if terms[1:] else terms[0]

    def narrow(self, summarised):
        """Makes the body one column."""
        own = self.grower.scalars(self.body.table)
        if summarised:
            item = Item(own.aggregate(["COUNT", "SUM", "MIN", "MAX", "AVG", "ARGMAX"]), "a")
            self.body = self.grower.sound(unary(f"γ {item}", self.body, operators.aggregate, [], [item]))
            if own.chance(0.7):
                return
            own = self.grower.scalars(self.body.table)
        self.body = self.grower.sound(projection(self.body, [Item(own.anything(1), "a")]))

    def table_for(self, row):
        self._row = row
        table = self.body.replaced(self._start, self._inner).table
        if table is None:
            raise RunError("the subquery fails")
        return table

    def tree(self, text, apply):
        def applied(outer, inner):
            self._inner = inner
            # A part that is the same for all rows may be evaluated though none reaches it.
            self.table_for(next(iter(outer.rows), {}))
            return apply(outer)

        return Tree("subquery", text, applied, (self.left, self.source))


def _value(found):
    random, scalars = found.grower.random, found.scalars
    form = random.choice(["exists", "only", "only", "quantified", "quantified"])
    if form == "exists":
        if found.body.operator == "table":
            found.narrow(summarised=False)
        test = subqueries.exists(found.body.text, found.table_for)
        return e.negation(test) if scalars.chance(0.4) else test
    found.narrow(summarised=scalars.chance(0.6 if form == "only" else 0.1))
    type_ = found.body.table.columns[0].type
    if form == "only":
        return subqueries.only_value(found.body.text, type_, found.table_for)
    operand = scalars.value(pick(random, {type_} & set(SCALARS) or [NUMBER] * (type_ == ANY)), 1)
    symbol, every = random.choice(list(e.COMPARISONS)), scalars.chance(0.5)
    written = f"{symbol} {'ALL' if every else 'ANY'}", symbol, every
    sign, symbol, every = random.choice([written, written, ("IN", "=", False), ("NOT IN", "≠", True)])
    return subqueries.quantified(operand, sign, symbol, every, found.body.text, found.table_for)


def subquery(grower, left, scalars):
    found = Correlated(grower, left)
    scalars = found.scalars
    if scalars.chance(0.15):
        outer = scalars.chance(0.6)
        text = f"({found.left.text}) {'OUTER ' * outer}LATERAL ({found.body.text})"
        return found.tree(text, lambda rows: subqueries.lateral(rows, found.body.table, outer, found.table_for))
    value = _value(found)
    if scalars.chance(0.5) and not left.table.open:
        if scalars.chance(0.2):
            value = e.iif(scalars.test(0), value, e.literal(None))
        made = extension(found.left, value, grower.fresh("c"))
    else:
        if not value.is_test:
            value = scalars.comparison(value, value.type) if value.type in SCALARS else e.is_null(value)
        if scalars.chance(0.4):
            value = e.connect(grower.random.choice("∧∧∨"), *grower.random.sample([value, scalars.test(0)], 2))
        made = selection(found.left, value)
    return found.tree(made.text, made.apply)

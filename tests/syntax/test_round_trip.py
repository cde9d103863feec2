"""parse(render(tree)) == tree, over random trees with awkward names and strings. They need not be well typed."""

import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from relix.algebra import relations as r
from relix.algebra import scalars as s
from relix.algebra.operators import analytics as a
from relix.algebra.operators import in_engine as e
from relix.algebra.operators.aggregates import GroupingSets, KeySet, KeySets
from relix.algebra.operators.window_frames import CURRENT, LAST, Bound, Frame, last_rows
from relix.syntax.lexer.keywords import RESERVED
from relix.syntax.parser.parse import parse_relation
from relix.syntax.render.renderer import render, render_pieces
from relix.syntax.render.scalars import Style

# Words that are keywords in one place only come up more often, so that they meet that place.
POSITIONAL = ["inner", "outer", "by", "with", "not", "all", "first", "max", "date", "null", "in", "ties", "query"]
ODD = [
    "a",
    "B_1",
    "_",
    "a b",
    " a",
    "a.b",
    "`",
    "a``b",
    "σ",
    "xπ",
    "Σ",
    "é",
    "e\u0301",
    "東京",
    "1st",
    "--",
    "/*",
    "'",
    "$p",
    "→",
]
CLAUSE_WORDS = ["rollup", "cube", "grouping", "sets", "median", "filter", "nulls", "offset", "fetch", "separator"]
NAMES = [*sorted(RESERVED), *CLAUSE_WORDS * 4, *POSITIONAL * 8, *ODD * 4]
CHARACTERS = "a \"'\\\n\t\r`{};-/*$σ🙂\0"
CONSTANTS = [
    *(None, True, False, Decimal(0), Decimal("1.50"), Decimal("1E+30"), Decimal("1E-12"), date(1, 2, 3)),
    *(time(9, 30), time(0, 0, 0, 1), datetime(2024, 2, 29, 1, 2, 3, 4000, UTC), timedelta(0), timedelta(-3, 5, 7)),
]


class Trees(random.Random):
    def some(self, make, fewest=1, most=3):
        return tuple(make() for _ in range(self.randint(fewest, most)))

    def maybe(self, make):
        return make() if self.flag() else None

    def flag(self):
        return self.random() < 0.5

    def name(self):
        return self.choice(NAMES)

    def names(self, fewest=1):
        return self.some(self.name, fewest, 2)

    def count(self):
        return self.choice([1, 7, 2**31 - 1])

    def text(self):
        return "".join(self.choices(CHARACTERS, k=self.randint(0, 4)))

    def value(self, depth=2):
        def part():
            return self.value(depth - 1)

        fields = self.names(0)
        leaves = [
            lambda: s.Ref(self.names()),
            lambda: s.Ref((self.name(),)),
            lambda: s.Literal(self.choice(CONSTANTS)),
            lambda: s.Literal(self.text()),
            lambda: s.Parameter(self.choice(POSITIONAL)),
        ]
        branches = [
            lambda: s.Arithmetic(part(), self.choice("+-*/"), part()),
            lambda: s.Negate(part()),
            lambda: s.Call(self.names(), self.some(part, 0)),
            lambda: s.ArrayValue(self.some(part, 0)),
            lambda: s.StructValue(fields, tuple(part() for _ in fields)),
            lambda: self.condition(depth - 1),
        ]
        return self.choice(leaves + branches * (depth > 0))()

    def condition(self, depth=2):
        def part():
            return self.value(depth - 1)

        def term():
            return self.condition(depth - 1)

        checks = [
            lambda: s.Compare(part(), self.choice("=≠<≤>≥"), part()),
            lambda: s.IsNull(part(), self.flag()),
            lambda: s.In(part(), self.some(part, 0), self.flag()),
            lambda: s.InArray(part(), part(), self.flag()),
            lambda: s.Like(part(), part(), self.flag(), "\\" if self.flag() else None),
        ]
        logic = [lambda: s.Not(term()), lambda: s.And(self.some(term, 2)), lambda: s.Or(self.some(term, 2))]
        return self.choice(checks + logic * (depth > 0))()

    def item(self):
        return r.Item(self.value(), self.maybe(self.name))

    def aggregate(self):
        function, count = self.choice([("COUNT", 0), ("SUM", 1), ("COLLECT", 1), ("ARGMIN", 2)])
        bare = r.AggregateItem(function, self.some(self.value, count, count), self.maybe(self.name))
        clauses = self.flag(), self.maybe(self.order) or (), self.maybe(self.condition)
        joined = r.AggregateItem("STRING_AGG", self.some(self.value, 2, 2), bare.alias, *clauses)
        return self.choice([bare, joined, r.AggregateItem("BOOL_OR", (self.value(),))])

    def key_sets(self):
        sets = KeySets("GROUPING SETS", self.some(lambda: KeySet(self.some(self.item, 0))))
        return self.choice([sets, KeySets(self.choice(["ROLLUP", "CUBE"]), self.some(self.item))])

    def frame(self):
        before, after = Bound("PRECEDING", Decimal("1E-9")), Bound("FOLLOWING", timedelta(days=2))
        between = Frame(self.choice(["ROWS", "RANGE"]), before, self.choice([CURRENT, after, LAST]))
        return self.choice([last_rows(self.maybe(self.count)), Frame("PARTITION"), between])

    def order(self):
        return self.some(lambda: r.SortKey(self.value(), self.flag(), self.flag()))

    def relation(self, depth=3):
        def part():
            return self.relation(depth - 1)

        leaves = [
            lambda: r.Name(self.names()),
            lambda: r.TableCall(self.names(), self.some(self.value, 0)),
            lambda: r.Truth(self.flag()),
        ]
        if depth == 0:
            return self.choice(leaves)()
        one, name, keys = part(), self.name, self.names(0)
        conditional = [kind for kind in r.JoinKind if kind is not r.JoinKind.PRODUCT]
        operators = [
            lambda: r.Select(one, self.condition()),
            lambda: r.Project(one, self.some(self.item)),
            lambda: r.Rename(one, name()),
            lambda: r.Rename(one, self.maybe(name), self.names()),
            lambda: r.Rename(one, self.maybe(name), pairs=self.some(lambda: (name(), name()))),
            lambda: r.Distinct(one),
            lambda: r.Sort(one, self.order()),
            lambda: r.Limit(one, self.count(), self.choice([0, 3])),
            lambda: r.Aggregate(one, self.some(self.item), self.some(self.aggregate, 0)),
            lambda: r.Aggregate(one, (), self.some(self.aggregate)),
            lambda: r.Unnest(one, name(), self.flag(), self.maybe(name)),
            lambda: r.ForAll(one, keys, self.condition()),
            lambda: r.Join(one, part(), r.JoinKind.PRODUCT),
            lambda: r.Join(one, part(), self.choice(conditional), self.condition()),
            lambda: self.choice([r.NaturalJoin, r.Compose, r.Divide])(one, part()),
            lambda: r.Lateral(one, self.names(), self.some(self.value, 0)),
            lambda: r.SetOperation(self.choice(list(r.SetKind)), (one, part())),
            lambda: r.SetOperation(r.SetKind.UNION, (one, *self.some(part))),
            lambda: a.AsOfJoin(one, part(), self.condition(), self.flag(), self.maybe(self.value), self.flag()),
            lambda: a.IntervalJoin(one, part(), "DURING", *self.some(lambda: s.Ref(self.names()), 4, 4)),
            lambda: a.Window(one, "LAG", self.some(self.value), self.order(), keys, name()),
            lambda: a.Rolling(one, "MAX", self.value(), self.frame(), self.order(), keys, name()),
            lambda: a.Top(one, self.count(), self.choice([0, 3]), self.order(), keys, self.flag()),
            lambda: a.TiedLimit(one, self.count(), self.choice([0, 3]), self.order()),
            lambda: r.Limit(one, r.EVERY_ROW, self.count()),
            lambda: GroupingSets(one, (*self.some(self.item, 0), self.key_sets()), self.some(self.aggregate, 0)),
            lambda: a.Sessionize(one, name(), self.value(), keys, name()),
            lambda: a.Downsample(one, name(), "5" + self.text(), "AVG", keys, self.maybe(self.count)),
            lambda: a.Pivot(one, name(), name(), keys),
            lambda: a.Unpivot(one, self.names(), name(), name()),
            lambda: a.Sample(one, Decimal("1E-9"), self.maybe(self.count)),
            lambda: a.ReservoirSample(one, self.count(), self.maybe(self.count)),
            lambda: a.Shuffle(one, self.maybe(self.count)),
            lambda: e.Roll(one, self.maybe(self.value), self.maybe(self.count)),
            lambda: e.Solve(
                one,
                self.some(lambda: e.Equation(self.value(), self.value())),
                keys,
                self.maybe(lambda: Decimal("1E-9")),
                self.maybe(self.count),
                self.some(lambda: e.Start(name(), self.value()), 0),
            ),
        ]
        return self.choice(leaves + operators)()


def assert_parses_back(tree):
    for text in (render(tree), render(tree, ascii=True), render_pieces(tree, Style(ascii=False, lean=True))):
        assert parse_relation(text) == tree, text


@pytest.mark.parametrize("seed", range(8))
def test_random_trees(seed):
    trees = Trees(seed)
    for _ in range(150):
        assert_parses_back(trees.relation())


def test_unions_that_repeat_their_first_operands():
    def union(*operands):
        return r.SetOperation(r.SetKind.UNION_ALL, operands)

    one, two, three = (r.Name((name,)) for name in "ABC")
    both = union(one, two)
    for tree in (union(both, both), union(one, two, both), union(both, three, both), union(one, two, three, both)):
        assert_parses_back(tree)

"""Random well-typed values and tests over a table's columns."""

import re
from contextlib import suppress
from fractions import Fraction

from tests.properties.generator import data
from tests.properties.generator.constants import constant_near
from tests.properties.generator.representations import through_representation
from tests.properties.reference import calendar, choosing, subqueries, texts
from tests.properties.reference import expressions as e
from tests.properties.reference.arithmetic import OPERATIONS
from tests.properties.reference.functions import EXACT, FLOATING, TRUNCATION_UNITS
from tests.properties.reference.operators import Aggregate
from tests.properties.reference.signatures import COUNT
from tests.properties.reference.tables import SortKey
from tests.properties.reference.values import (
    ANY,
    ARRAY,
    BOOLEAN,
    DATE,
    DURATION,
    NUMBER,
    SCALARS,
    STRING,
    STRUCT,
    TEMPORAL,
    ArrayOf,
    RunError,
    StructOf,
    UndeterminedError,
    kind,
)

PATTERNS = ["a%", "%a", "_", "%", "a_", "%b%", "A", "5%", "_\\_", "x%y", "", "%é%", "a_b"]
ARGUMENTS = texts.ARGUMENTS | calendar.ARGUMENTS
ZERO, ONE = e.literal(Fraction(0)), e.literal(Fraction(1))


def pick(random, choices):
    choices = list(choices)
    if not choices:
        raise UndeterminedError("nothing suitable")
    return random.choice(choices)


class Scalars:
    def __init__(self, random, options, table):
        self.random, self.options, self.table = random, options, table

    def chance(self, probability):
        return self.random.random() < probability

    def allowed(self, *names):
        return [name for name in names if name in self.options.functions]

    def scalar_type(self):
        """Mostly one that a column has."""
        present = [column.type for column in self.table.columns if column.type in SCALARS]
        return self.random.choice(present * 4 + [NUMBER] * 2 + [t for t in SCALARS if t in self.options.types])

    def columns(self, *types):
        return [column for column in self.table.columns if not types or column.type in types]

    def column(self, *types):
        return self.reference(pick(self.random, self.columns(*types)))

    def reference(self, column):
        """By its name, its name in another case, or its origin."""

        def origin(candidate):
            return candidate.origin and tuple(part.lower() for part in candidate.origin)

        if column.origin and self.chance(0.3) and list(map(origin, self.table.columns)).count(origin(column)) == 1:
            return e.reference(column, *column.origin)
        if self.chance(0.05) and column.name.isascii() and not self.table.open:
            return e.reference(column, column.name.swapcase())
        return e.reference(column)

    def constant(self, wanted):
        """Often a value that the table holds."""
        held = [value for row in self.table.rows for value in row.values() if value is not None]
        held = [value for value in held if kind(value) == wanted and str(value).isprintable()]
        return e.literal(self.random.choice(held if held and self.chance(0.6) else data.VALUES[wanted]))

    def constant_for(self, compared, wanted):
        """One to compare an expression with: mostly at or near a value that it takes."""
        taken = []
        for row in self.table.rows:
            with suppress(RunError, UndeterminedError):
                taken.append(compared.compute(row))
        taken = [v for v in taken if v is not None and kind(v) == wanted and not isinstance(v, float)]
        taken = [value for value in taken if str(value).isprintable()]
        if not taken or self.chance(0.15):
            return self.constant(wanted)
        return e.literal(constant_near(self.random, self.random.choice(taken)))

    def lookup(self, subject=None):
        """A test of a column, or of a path into one, against constants."""
        choices = [(value, wanted) for wanted in SCALARS for value in self._readable(wanted)]
        subject, wanted = (subject, subject.type) if subject else pick(self.random, choices)
        constants = [self.constant_for(subject, wanted) for _ in range(self.random.randint(2, 4))]
        match self.random.choice(["=", "=", "compare", "compare", "between", *self.allowed("∈", "∈")]):
            case "∈":
                return e.member(subject, constants, self.chance(0.25))
            case "between":
                return subqueries.between(subject, *constants[:2], self.chance(0.2))
            case "compare":
                return e.compare(subject, self.random.choice(list(e.COMPARISONS)), constants[0])
        return e.compare(subject, "=", constants[0])

    def anything(self, depth=2):
        if self.table.columns and self.chance(0.3):
            return self.column()
        makers = {ANY: self._mixed, ARRAY: self.array, STRUCT: self._struct}
        special = [make for name, make in makers.items() if name in self.options.types]
        if special and depth and self.chance(0.2):
            return self.random.choice(special)(depth - 1)
        return self.value(self.scalar_type(), depth)

    def array(self, depth=1):
        shared = self.scalar_type()
        mixed = ANY in self.options.types and self.chance(0.3)
        size = self.random.randint(0 if mixed else 1, 3)
        return e.array([self.anything(depth) if mixed else self.value(shared, depth) for _ in range(size)])

    def _struct(self, depth):
        return e.struct({name: self.anything(depth) for name in data.FIELDS[: self.random.randint(1, 2)]})

    def _mixed(self, depth):
        match pick(self.random, self.allowed("IIf", "Nz", "Coalesce", "Entries")):
            case "IIf":
                return e.iif(self.test(depth), self.anything(depth), self.anything(depth))
            case "Entries":
                return e.call("Entries", self._struct(depth) if self.chance(0.5) else self.anything(0))
            case name:
                return e.first_present(name, *(self.anything(depth) for _ in range(self.random.randint(1, 2))))

    def value(self, wanted, depth=2):
        """Of type `wanted`, or an ANY that may hold it."""
        if depth and self.chance(0.05) and (made := through_representation(self, wanted, depth - 1)):
            return made
        if depth and self.chance(0.6):
            makers = [self._arithmetic, self._arithmetic, self._call, self._call, self._conditional]
            if wanted == BOOLEAN:
                return self.test(depth - 1) if self.chance(0.6) else self._call(wanted, depth - 1)
            made = self.random.choice(makers)(wanted, depth - 1)
            # The sum of two ANY values counts as a NUMBER, whatever they hold.
            if made.type in (wanted, ANY):
                return made
        readable = self._readable(wanted)
        return self.random.choice(readable) if readable and self.chance(0.8) else self.constant(wanted)

    def _readable(self, wanted):
        """The columns and paths that can give a `wanted`."""
        found = []
        for column in self.table.columns:
            plain = e.reference(column)
            fields = [name for name, _ in column.type.fields] if isinstance(column.type, StructOf) else []
            paths = [e.field(plain, name) for name in ([*data.FIELDS, "value"] if column.type == ANY else fields)]
            found += [value for value in (self.reference(column), *paths) if self._gives(value, wanted)]
        return found

    def _gives(self, value, wanted):
        if value.type != ANY:
            return value.type == wanted
        return any(held is not None and kind(held) == wanted for held in map(value, self.table.rows))

    def _arithmetic(self, wanted, depth):
        usable = {NUMBER, *self.options.types}
        forms = [f for f, (t, _) in OPERATIONS.items() if t == wanted and self.allowed(f[1]) and {f[0], f[2]} <= usable]
        if not forms:
            return self.value(wanted, 0)
        left, symbol, right = self.random.choice(forms + [form for form in forms if form[0] == form[2] == NUMBER] * 2)
        if wanted in (NUMBER, DURATION) and self.chance(0.1):
            operand = self.value(wanted, depth)
            return operand if operand.type == ANY else e.negative(operand)
        if right == NUMBER and self.chance(0.15):
            return e.arithmetic(self.value(left, depth), symbol, self.random.choice([ZERO, ONE]))
        if left in TEMPORAL and right in TEMPORAL and self.chance(0.1):
            return e.arithmetic(self._spelling(left), symbol, self.value(right, depth))
        return e.arithmetic(self.value(left, depth), symbol, self.value(right, depth))

    def _spelling(self, temporal):
        return e.literal(self.random.choice(data.TEMPORAL_TEXT[temporal]))

    def _call(self, wanted, depth):
        usable = {NUMBER, COUNT, ANY, *self.options.types}
        forms = [
            (name, signature)
            for name in self.allowed(*EXACT)
            for signature in EXACT[name].signatures
            if EXACT[name].gives(signature) == wanted and set(signature) <= usable
        ]
        if not forms:
            return self.value(wanted, 0)
        name, signature = self.random.choice(forms)
        arguments = [self._argument(taken, depth) for taken in signature]
        for position in range(len(arguments)):
            if (name, position) in ARGUMENTS:
                arguments[position] = e.literal(self.random.choice(ARGUMENTS[name, position]))
        if name == "DATE_TRUNC":
            arguments[0] = e.literal(self.random.choice([*TRUNCATION_UNITS, "DAY"]))
        elif name.startswith("to_") and self.chance(0.8):
            as_text = self.allowed("CStr") and self.chance(0.6)
            arguments = [e.call("CStr", self.value(wanted, depth)) if as_text else self._spelling(wanted)]
        result = e.call(name, *arguments)
        return e.call(name, result) if signature == (wanted,) and self.chance(0.1) else result

    def _argument(self, taken, depth):
        if taken == COUNT and self.chance(0.6):
            return e.literal(Fraction(self.random.choice(["0", "1", "1", "2", "2", "3", "1.9", "-1", "65"])))
        if taken == ARRAY:
            return self.array(depth)
        return self.anything(depth) if taken == ANY else self.value(NUMBER if taken == COUNT else taken, depth)

    def _conditional(self, wanted, depth):
        names = self.allowed("IIf", "IIf", "IIf", "Nz", "Coalesce", "Choose", "NULLIF", "LEAST")
        first, second = self.value(wanted, depth), self.value(wanted, depth)
        if not names:
            return first
        name = self.random.choice(names)
        if name == "Choose":
            return choosing.choose(self.value(NUMBER, 0), first, second)
        if name == "NULLIF":
            return choosing.null_if(first, second if self.chance(0.8) else self.anything(0))
        if name == "LEAST":
            others = [self.value(wanted, 0) for _ in range(self.random.randint(0, 1))]
            return choosing.extreme(self.random.choice(["LEAST", "GREATEST"]), first, second, *others)
        if name != "IIf":
            return e.first_present(name, first, second)
        if wanted == NUMBER and self.chance(0.4):
            guard, risky = self.guarded()
            return e.iif(guard, risky, second) if self.chance(0.5) else e.iif(e.negation(guard), first, risky)
        return e.iif(self.test(depth), first, e.literal(None) if self.chance(0.1) else second)

    def floating(self):
        name = pick(self.random, self.allowed(*FLOATING))
        return e.call(name, *(self.value(NUMBER, 0) for _ in FLOATING[name].signatures[0]))

    def guarded(self):
        """A test, and a NUMBER that may fail where the test does not hold."""
        number, text, other = self.value(NUMBER, 0), self.value(STRING, 0), self.value(NUMBER, 0)
        nonzero, numeric = e.compare(number, "≠", ZERO), e.compare(e.call("IsNumeric", text), "=", e.literal(True))
        forms = {
            ("/",): (nonzero, e.arithmetic(other, "/", number)),
            ("/", "-"): (e.compare(number, ">", ONE), e.arithmetic(other, "/", e.arithmetic(number, "-", ONE))),
            ("Mod",): (nonzero, e.call("Mod", other, number)),
            ("CInt",): (e.is_null(number, negated=True), e.call("CInt", number)),
            ("IsNumeric", "CDbl"): (numeric, e.call("CDbl", text)),
            ("Asc",): (e.compare(text, "≠", e.literal("")), e.call("Asc", text)),
            ("Left", "Len"): (e.compare(number, "≥", ZERO), e.call("Len", e.call("Left", text, number))),
            ("LIKE", "to_date", "DAY"): (e.like(text, e.literal("____-__-__")), e.call("DAY", e.call("to_date", text))),
        }
        usable = [form for needs, form in forms.items() if self.options.functions.issuperset(needs)]
        return self.random.choice(usable or [(nonzero, other)])

    def test(self, depth=2):
        if self.columns(*SCALARS, ANY) and self.chance(self.options.lookups):
            return self.lookup()
        if self.chance(0.05) and (made := through_representation(self, BOOLEAN, 0)):
            return made
        if depth and self.chance(0.45):
            return self._compound(depth - 1)
        negated = self.chance(0.3)
        match self.random.choice(["compare"] * 7 + ["null", "odd", "short", *self.allowed("∈", "LIKE")]):
            case "null":
                return e.is_null(self.anything(min(depth, 1)), self.chance(0.6))
            case "∈":
                return self._membership(negated)
            case "LIKE" if self._readable(STRING):
                pattern = e.literal(self.random.choice(PATTERNS)) if self.chance(0.8) else self.value(STRING, 0)
                return e.like(self.value(STRING, depth), pattern, negated, self.random.choice(["", "", "", *"5a_"]))
            case "short":
                return self._short_form(negated)
            case "odd" if self.columns():
                return self._odd_comparison()
        wanted = self.scalar_type()
        return self.comparison(self.value(wanted, min(depth, 1)), wanted, depth)

    def comparison(self, left, wanted=NUMBER, depth=0):
        right = self.constant_for(left, wanted) if self.chance(0.5) else self.value(wanted, min(depth, 1))
        if left.column and left.column == right.column:
            right = self.constant(wanted)
        sides = [right, left] if self.chance(0.15) else [left, right]
        return e.compare(sides[0], self.random.choice(["=", *e.COMPARISONS]), sides[1])

    def _short_form(self, negated):
        wanted, symbol = self.scalar_type(), self.random.choice(list(e.COMPARISONS))
        first, *others = (self.value(wanted, 0) for _ in range(4))
        # A join refuses a column that is compared with itself.
        others = [self.constant(wanted) if each.column else each for each in others]
        match self.random.choice(["between", "list", "truth", "rows"]):
            case "between":
                return subqueries.between(first, *others[:2], negated)
            case "list":
                return subqueries.quantified_list(first, symbol, negated, others[: self.random.randint(0, 3)])
            case "truth":
                return subqueries.is_truth(self.test(0), self.random.choice([True, False, None]), negated)
        return subqueries.rows_compared([first, self.value(wanted, 0)], symbol, others[:2])

    def _odd_comparison(self):
        """Across types, or between nested values."""
        left, symbol = self.column(), self.random.choice(["=", "≠"])
        if left.type in TEMPORAL:
            return e.compare(left, self.random.choice(list(e.COMPARISONS)), self._spelling(left.type))
        if left.type == STRING:
            return e.compare(left, symbol, self.constant(self.random.choice([BOOLEAN, DATE])))
        others = self.columns() if left.type == ANY else self.columns(left.type, ANY)
        others = [self.reference(column) for column in others if column.name != left.column]
        return e.compare(left, symbol, self.random.choice(others)) if others else e.is_null(left)

    def _membership(self, negated):
        arrays = [c for c in self.table.columns if isinstance(c.type, ArrayOf) and c.type.element in SCALARS]
        if arrays and self.chance(0.6):
            column = self.random.choice(arrays)
            return e.member(self.value(column.type.element, 0), self.reference(column), negated)
        wanted = self.scalar_type()
        subject = self.value(wanted, 1)
        choices = [self.constant_for(subject, wanted) for _ in range(6)] + [self.value(wanted, 0), e.literal(None)]
        return e.member(subject, self.random.sample(choices, self.random.randint(0, 3)), negated)

    def _compound(self, depth):
        match self.random.choice(["∧", "∧", "∧", "∨", "∨", "¬", "guard", "bounds"]):
            case "¬":
                return e.negation(self.test(depth + self.chance(0.3)))
            case "guard":
                guard, risky = self.guarded()
                if self.chance(0.7):
                    return e.connect("∧", guard, self.comparison(risky))
                return e.connect("∨", e.negation(guard), self.comparison(risky))
            case "bounds":
                wanted = self.scalar_type()
                subject = self.value(wanted, 0)
                bounds = [self.comparison(subject, wanted) for _ in range(2)]
                return e.connect("∧", *bounds, *bounds[: self.chance(0.2)])
            case symbol:
                return e.connect(symbol, *(self.test(depth) for _ in range(self.random.choice([2, 2, 3]))))

    def _sort_value(self):
        """A constant is refused as a sort key."""
        value = self.value(self.scalar_type(), self.chance(0.3))
        return (
            value
            if any(re.search(rf"\b{re.escape(c.name)}\b", value.text) for c in self.columns())
            else self.column(*SCALARS, ANY)
        )

    def sort_keys(self):
        keys = [self._sort_value() for _ in range(self.random.randint(1, 2))]
        if not self.options.ordered and self.chance(0.5):
            keys += map(self.reference, self.columns(*SCALARS))
        return [SortKey(key, self.chance(0.4), self.chance(0.2)) for key in keys]

    def aggregate(self, functions):
        function = pick(self.random, self.allowed(*functions))
        ordered = self.value(self.scalar_type(), 1)
        match function:
            case "SUM" | "AVG":
                return Aggregate(function, (self.value(NUMBER, 1),))
            case "MIN" | "MAX":
                return Aggregate(function, (ordered,))
            case "ARGMAX" | "ARGMIN":
                return Aggregate(function, (ordered, self.anything(1)))
        return Aggregate(function, (self.anything(1),))

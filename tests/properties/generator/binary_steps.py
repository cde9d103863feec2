"""Ways to combine a tree with a second one, which is often made from the first."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from tests.properties.generator.scalars import pick
from tests.properties.generator.trees import Tree, binary
from tests.properties.generator.unary_steps import names_of, projection, selection
from tests.properties.reference import expressions as e
from tests.properties.reference import joins, operators
from tests.properties.reference.operators import Item
from tests.properties.reference.tables import Row, Table
from tests.properties.reference.values import (
    ANY,
    DATE,
    DURATION,
    SCALARS,
    STRING,
    TIMESTAMP,
    RunError,
    UndeterminedError,
)


def _pairing(grower, left, may_be_open):
    """A right input, the scalars over both, and the pairs of a left and a right column that may be equal."""
    right = grower.partner(left, may_be_open)
    scalars = grower.scalars(joins.join(left.table, right.table))
    theirs = joins.beside(left.table, right.table).columns
    return (
        right,
        scalars,
        [(a, b) for a in left.table.columns for b in theirs if a.type == b.type or ANY in (a.type, b.type)],
    )


def product(grower, left, scalars):
    return binary(left, "×", grower.partner(left, may_be_open=True), joins.join)


def truth(grower, left, scalars):
    name = grower.random.choice(["UNIT", "UNIT", "EMPTY"])
    sides = [left, Tree("UNIT", name, lambda: Table([], [Row({}, 0)] * (name == "UNIT")))]
    grower.random.shuffle(sides)
    return binary(sides[0], "×", sides[1], joins.join)


def join(symbol, grower, left, scalars):
    right, both, pairs = _pairing(grower, left, may_be_open=symbol not in "⟖⟗")
    symbols = ["≠", "≤", "≥"] if symbol == "USEMI" else ["="] * 6 + ["<", "≥"]
    if both.chance(0.4):
        pairs = [pair for pair in pairs if pair[0].type == STRING] or pairs
    terms = [
        e.compare(both.reference(a), grower.random.choice(symbols) if a.type in SCALARS else "=", both.reference(b))
        for a, b in grower.some(pairs, both.chance(0.9), grower.random.choice([1, 1, 2]))
    ]
    if not terms or both.chance(0.4):
        terms.insert(grower.random.randint(0, len(terms)), both.test(1))
    test = e.connect(grower.random.choice("∧∧∧∧∨"), *terms) if terms[1:] else terms[0]
    return binary(left, f"{symbol} {test.text}", right, joins.join, symbol, test)


def natural(symbol, grower, left, scalars):
    return binary(left, symbol, grower.partner(left), joins.natural_join, symbol == "⋈")


def shaped_like(grower, source, columns, keep_names):
    """A π of `source` with the types of `columns`."""
    scalars = grower.scalars(source.table)

    def value(column):
        if column.type == ANY:
            return scalars.anything(1)
        found = scalars.value(column.type, scalars.chance(0.3)) if column.type in SCALARS else None
        return found or scalars.column(column.type)

    items = [Item(value(column), column.name if keep_names else None) for column in columns]
    return grower.sound(projection(source, items))


def divide(grower, left, scalars):
    if len(left.table.columns) < 2:
        raise UndeterminedError("no column would be left")
    columns = grower.some(left.table.columns, 1, min(2, len(left.table.columns) - 1))
    if scalars.chance(0.6):
        part = grower.sound(selection(left, scalars.test(0)))
        right = projection(part, [Item(e.reference(column)) for column in columns])
    else:
        right = shaped_like(grower, grower.partner(left), columns, keep_names=True)
    return binary(left, "÷", right, joins.divide)


def set_operation(symbol, grower, left, scalars):
    def filtered(source):
        return grower.sound(selection(source, scalars.test(1))) if scalars.chance(0.7) else source

    if scalars.chance(0.4) or left.table.open or not left.table.columns:
        left, right = filtered(left), filtered(left)
        if scalars.chance(0.3) and left.table.columns:
            items = [Item(e.reference(column)) for column in grower.some(left.table.columns, 1, 2)]
            left, right = projection(left, items), projection(right, items)
        elif scalars.chance(0.15) and not left.table.open and "×" in grower.options.operators:
            shared = grower.partner(left)
            left, right = binary(shared, "×", left, joins.join), binary(shared, "×", right, joins.join)
    else:
        right = shaped_like(grower, grower.partner(left), left.table.columns, keep_names=scalars.chance(0.3))
    return binary(left, symbol, right, joins.set_operation, symbol)


def outer_union(grower, left, scalars):
    return binary(left, "⊔", grower.partner(left, may_be_open=True), joins.outer_union)


def as_of(grower, left, scalars):
    right, both, pairs = _pairing(grower, left, may_be_open=False)
    ordered = [pair for pair in pairs if pair[0].type in (*SCALARS, ANY)]
    timed = [(a, b) for a, b in ordered if a.type == b.type and a.type in (DATE, TIMESTAMP, DURATION)]
    pair = pick(grower.random, ordered + timed * 3)
    (mine, theirs), symbol = map(both.reference, pair), grower.random.choice("<≤>≥")
    equalities = [e.compare(both.reference(a), "=", both.reference(b)) for a, b in grower.some(ordered, 0, 1)]
    mirrored = e.compare(theirs, dict(zip("<≤>≥", ">≥<≤", strict=True))[symbol], mine)
    terms = [*equalities, mirrored if both.chance(0.3) else e.compare(mine, symbol, theirs)]
    grower.random.shuffle(terms)
    inner, ties_first = both.chance(0.3), both.chance(0.3)
    within = grower.random.choice([None, timedelta(0), timedelta(hours=1), timedelta(1)]) if pair in timed else None
    clause = "ASOF " + "INNER " * inner + " ∧ ".join(term.text for term in terms)
    clause += ("" if within is None else f" WITHIN {e.literal(within)}") + " TIES(FIRST)" * ties_first
    return binary(left, clause, right, joins.as_of_join, equalities, mine, symbol, theirs, inner, within, ties_first)


def interval(grower, left, scalars):
    right, relation = grower.partner(left), grower.random.choice(list(joins.ALLEN))
    wanted = pick(grower.random, scalars.columns(*SCALARS, ANY)).type
    mine, theirs = (
        [pick(grower.random, (c.name for c in side.table.columns if c.type == wanted)) for _ in range(2)]
        for side in (left, right)
    )
    clause = f"IJOIN {relation} ({names_of(mine + theirs)})"
    return binary(left, clause, right, joins.interval_join, relation, mine, theirs)


def lateral(grower, left, scalars):
    """The function filters a relation by its parameter, then takes a few more steps."""
    source, name = grower.partner(left), grower.fresh("f")
    column = grower.scalars(source.table).column(*SCALARS)
    argument, symbol = scalars.value(column.type, 1), grower.random.choice(["=", "=", "≥", "≠"])

    def test(value):
        return e.compare(column, symbol, replace(e.literal(value), text="wanted"))

    example = grower.scalars(source.table).constant(column.type)({})
    body = filtered = grower.sound(selection(source, test(example)))
    for _ in range(grower.random.randint(0, 2)):
        body = grower.step(body, {"σ", "π", "δ", "τ", "λ", "γ", "TOP", "WINDOW", "ROLLING", "∀"})
    if argument.type != column.type:
        raise UndeterminedError("the argument may be of another type")

    def apply(outer, inner):
        def called(value):
            table = body.replaced(filtered, operators.select(inner, test(value))).table
            if table is None:
                raise RunError("the body fails")
            return table

        return joins.lateral(outer, argument, called, body.table)

    declaration = f"def {name}(wanted: {column.type}): RELATION := {{ {body.text} }};"
    return Tree("LATERAL", f"({left.text}) LATERAL {name}({argument})", apply, (left, source), declaration)


STEPS = {
    "×": product,
    "UNIT": truth,
    **{symbol: partial(join, symbol) for symbol in ("⨝", "⟕", "⟖", "⟗", "⋉", "▷", "USEMI")},
    **{symbol: partial(natural, symbol) for symbol in "⋈∘"},
    **{symbol: partial(set_operation, symbol) for symbol in "∪⊎∩−∆"},
    "÷": divide,
    "⊔": outer_union,
    "ASOF": as_of,
    "IJOIN": interval,
    "LATERAL": lateral,
}

"""Ways to put a graph search, a loop or a diff on a tree. Their sources are asked for frontiers and for checksums."""

from fractions import Fraction

from tests.properties.generator.binary_steps import shaped_like
from tests.properties.generator.scalars import pick
from tests.properties.generator.trees import Tree, unary
from tests.properties.generator.unary_steps import names_of, projection, selection
from tests.properties.reference import expressions as e
from tests.properties.reference import operators
from tests.properties.reference.operators import Aggregate, Item
from tests.properties.reference.tables import Column, Row, Table
from tests.properties.reference.values import NUMBER, SCALARS, STRING, ArrayOf, RunError, UndeterminedError


def _edges(grower, source, scalars):
    """A π of two values of one type, as a and b."""
    a = scalars.column(*SCALARS)
    b = scalars.column(a.type) if scalars.chance(0.7) else scalars.value(a.type, 1)
    if b.type != a.type or (a.text == b.text and scalars.chance(0.9)):
        raise UndeterminedError("these make no graph")
    return grower.sound(projection(source, [Item(a, "a"), Item(b, "b")]))


def _distances(table):
    """The fewest edges between each pair of nodes that has a walk."""
    edges = {(row["a"], row["b"]) for row in table.rows if None not in row.values()}
    found, reached, hops = {}, edges, 1
    while reached:
        found |= dict.fromkeys(reached, hops)
        reached, hops = {(a, d) for a, b in reached for c, d in edges if b == c} - found.keys(), hops + 1
    return found


def _closure(table):
    ends = [Column(each.name, each.type) for each in table.columns]
    return Table(ends, [Row({"a": a, "b": b}) for a, b in _distances(table)])


def _path(table, most):
    near = sorted((*pair, Fraction(hops)) for pair, hops in _distances(table).items() if hops <= most)
    rows = [Row(zip(("a", "b", "hops"), each, strict=True), rank) for rank, each in enumerate(near)]
    return Table([*_closure(table).columns, Column("hops", NUMBER)], rows)


def _from_some_nodes(grower, search):
    scalars = grower.scalars(search.table)
    if not search.table.rows or scalars.chance(0.3):
        return search
    end, row = pick(grower.random, search.table.columns[:2]), pick(grower.random, search.table.rows)
    return selection(search, e.compare(e.reference(end), "=", e.literal(row[end.name])))


def closure(grower, source, scalars):
    return _from_some_nodes(grower, unary("CLOSURE a, b", _edges(grower, source, scalars), _closure))


def path(grower, source, scalars):
    most, edges = grower.random.randint(1, 3), _edges(grower, source, scalars)
    return _from_some_nodes(grower, unary(f"PATH a, b HOPS {most} AS hops", edges, _path, most))


def fix(grower, source, scalars):
    edges, name = _edges(grower, source, scalars), grower.fresh("Walks")
    whole = f"σ a ≠ NULL ∧ b ≠ NULL ({edges.text})"
    step = f"π a, d → b ({name} ⨝ b = c (π a → c, b → d ({whole})))"
    return Tree("FIX", f"FIX {name} ({whole}, {step})", _closure, (edges,))


def _keyed(grower, source):
    """`source` with one row for each key, which is its first column."""
    key, *others = map(e.reference, source.table.columns)
    keys = [row[key.column] for row in source.table.rows]
    if None not in keys and len(set(keys)) == len(keys):
        return source
    known = grower.sound(selection(source, e.compare(key, "=", key)))
    least = [Item(Aggregate("MIN", (each,)), each.column) for each in others]
    return grower.sound(unary(f"γ {e.listed([key, *least])}", known, operators.aggregate, [Item(key)], least))


def _differences(old, new):
    key, *others = old.names
    sides = [{row[key]: row for row in side.rows} for side in (old, new)]
    if any(None in side or len(side) < len(table.rows) for side, table in zip(sides, (old, new), strict=True)):
        raise RunError("a key is NULL or repeated")
    rows = []
    for value in sides[0] | sides[1]:
        before, after = (side.get(value, {}) for side in sides)
        changed = [name for name in others if before[name] != after[name]] if before and after else []
        if changed or not (before and after):
            change = "changed" if changed else "added" if after else "removed"
            shown = change, value, changed, before.get(others[0]), after.get(others[0])
            rows.append(Row(zip(("change", key, "names", "was", "became"), shown, strict=True)))
    types = STRING, old.columns[0].type, ArrayOf(STRING), old.columns[1].type, old.columns[1].type
    return Table(list(map(Column, ("change", key, "names", "was", "became"), types)), rows)


def diff(grower, source, scalars):
    columns = grower.some(scalars.columns(*SCALARS), 2, 4)
    if len(columns) < 2:
        raise UndeterminedError("there is only the key")
    old = grower.sound(projection(source, [Item(e.reference(each), f"f{at}") for at, each in enumerate(columns)]))
    if scalars.chance(0.4):
        new = grower.sound(selection(old, grower.scalars(old.table).test(1)))
    else:
        new = shaped_like(grower, grower.partner(source), old.table.columns, keep_names=True)
    if [each.type for each in new.table.columns] != [each.type for each in columns]:
        raise UndeterminedError("the sides are of other types")
    old, new = _keyed(grower, old), _keyed(grower, new)
    shown = f"{names_of(['change', 'f0'])}, columns → names, old.f1 → was, new.f1 → became"
    return Tree("DIFF", f"π {shown} (({old.text}) DIFF BY (f0) ({new.text}))", _differences, (old, new))


STEPS = {"CLOSURE": closure, "PATH": path, "FIX": fix, "DIFF": diff}

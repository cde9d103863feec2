"""Ways to put one operator on a tree. Each takes the grower, the tree, and the scalars over it."""

from datetime import timedelta
from fractions import Fraction

from tests.properties.generator.data import FIELDS
from tests.properties.generator.options import AGGREGATES
from tests.properties.generator.scalars import pick
from tests.properties.generator.trees import Tree, binary, unary
from tests.properties.reference import analytics, joins, operators
from tests.properties.reference import expressions as e
from tests.properties.reference.expressions import listed, quoted
from tests.properties.reference.operators import Aggregate, Item
from tests.properties.reference.tables import unordered
from tests.properties.reference.values import ANY, ARRAY, NUMBER, SCALARS, STRING, TEMPORAL, TIMESTAMP, ArrayOf

ALIASES = ["id", "k", "x", "s", "v", "V", "n", "total"]
PLAIN_AGGREGATES = ["AVG", "COUNT", "MAX", "MIN", "SUM"]
WIDTHS = {"1s": 1, "7m": 420, "1h": 3600, "PT1H30M": 5400, "1d": 86400, "1w": 604800}


def selection(source, test):
    return unary(f"σ {test.text}", source, operators.select, test)


def projection(source, items):
    return unary(f"π {listed(items)}", source, operators.project, items)


def extension(source, value, name):
    return projection(source, [*(Item(e.reference(column)) for column in source.table.columns), Item(value, name)])


def names_of(names):
    return listed(map(quoted, names))


def lookups(grower, source, scalars):
    """Several lookups in one query, each of which a server may answer from an index."""
    tree, *others = (grower.sound(selection(source, scalars.lookup())) for _ in range(grower.random.randint(2, 5)))
    for other in others:
        tree = binary(tree, "⊎", other, joins.set_operation, "⊎")
    return tree


def select(grower, source, scalars):
    if source.operator == "table" and not source.table.open and scalars.chance(grower.options.lookups**2):
        return lookups(grower, source, scalars)
    if scalars.chance(0.25) and source.table.columns:
        return selection(source, scalars.lookup())
    if scalars.chance(0.8):
        return selection(source, scalars.test())
    guard, risky = scalars.guarded()
    guarded = grower.sound(selection(source, guard))
    if scalars.chance(0.5) or source.table.open:
        return selection(guarded, scalars.comparison(risky))
    return extension(guarded, risky, grower.fresh("c"))


def item_of(grower, value, aliased=0.6):
    return Item(value, grower.random.choice(ALIASES) if grower.random.random() < aliased else None)


def project(grower, source, scalars):
    columns = [column for column in source.table.columns if column.name.strip() and column.name.isprintable()]
    kept = columns if scalars.chance(0.2) else grower.some(columns, 0, 4)
    items = [item_of(grower, scalars.reference(column), 0.15) for column in kept]
    if columns == source.table.columns:
        items += [item_of(grower, scalars.anything()) for _ in range(grower.random.randint(0 if items else 1, 2))]
        if scalars.columns(ANY) and scalars.chance(0.5):
            items.append(item_of(grower, e.field(scalars.column(ANY), grower.random.choice(FIELDS))))
    if scalars.chance(0.3):
        grower.random.shuffle(items)
    return projection(source, items or [Item(scalars.constant(NUMBER))])


def rename(grower, source, scalars):
    relation, names = grower.fresh("N") if scalars.chance(0.5) else None, source.table.names
    form = "name" if source.table.open or not names else grower.random.choice(["name", "position", "pairs"])
    if form == "name":
        relation = relation or grower.fresh("N")
        return unary(f"ρ {relation}", source, operators.rename, relation)
    old = names if form == "position" else grower.some(names, 1, 2)
    free = [name for name in ("id", "k", "x", "s", "v") if not source.table.find(name)] + old
    new = dict(zip(old, grower.random.sample(free, len(old)), strict=True))
    columns = names_of(new.values()) if form == "position" else listed(f"{quoted(a)} → {quoted(new[a])}" for a in new)
    return unary(f"ρ {relation or ''} ({columns})", source, operators.rename, relation, new)


def view(grower, source, scalars):
    name = grower.fresh("V")
    return Tree("view", name, lambda table: operators.rename(table, name), (source,), f"{name} := {{ {source.text} }};")


def distinct(grower, source, scalars):
    return unary("δ", source, operators.distinct)


def sort(grower, source, scalars):
    keys = scalars.sort_keys()
    return unary(f"τ {listed(keys)}", source, operators.sort, keys)


def cut_of(grower):
    offset, size = grower.random.choice([0, 0, 0, 1, 2]), grower.random.choice([0, 1, 1, 2, 2, 3, 3, 5])
    return f"{offset}, {size}" if offset else str(size), offset, size


def limit(grower, source, scalars):
    if scalars.chance(0.4) and "τ" in grower.options.operators:
        source = grower.sound(sort(grower, source, scalars))
    text, offset, size = cut_of(grower)
    return unary(f"λ {text}", source, operators.limit, offset, size)


def extremes(grower, source, scalars):
    """MIN or MAX of a column, which a server may read from the end of an index's range."""
    column = scalars.reference(pick(grower.random, scalars.columns(*SCALARS) + scalars.columns(STRING)))
    keys = [Item(scalars.column())] * scalars.chance(0.5)
    if scalars.chance(0.3 if keys else 0.8):
        source = grower.sound(selection(source, scalars.lookup(column)))
    aggregates = [Item(Aggregate(pick(grower.random, scalars.allowed("MIN", "MAX")), (column,)), grower.fresh("c"))]
    return unary(f"γ {listed(keys + aggregates)}", source, operators.aggregate, keys, aggregates)


def aggregate(grower, source, scalars):
    if scalars.chance(grower.options.lookups):
        return extremes(grower, source, scalars)
    keys = [item_of(grower, scalars.reference(column), 0.1) for column in grower.some(source.table.columns, 0, 2)]
    keys += [item_of(grower, scalars.anything(1))] * scalars.chance(0.2)
    calls = [scalars.aggregate(sorted(AGGREGATES)) for _ in range(grower.random.randint(1, 3))]
    calls += [Aggregate("COUNT", ())] * scalars.chance(0.3)
    aggregates = [item_of(grower, call) for call in calls]
    return unary(f"γ {listed(keys + aggregates)}", source, operators.aggregate, keys, aggregates)


def unnest(grower, source, scalars):
    def candidates():
        rows = source.table.rows
        arrays = [c for c in source.table.columns if isinstance(c.type, ArrayOf)]
        return arrays + [c for c in scalars.columns(ANY) if any(isinstance(row.get(c.name), list) for row in rows)]

    if not candidates() and ARRAY in grower.options.types:
        if scalars.chance(0.5):
            source = grower.sound(extension(source, scalars.array(), grower.fresh("c")))
        else:
            keys, collected = [Item(scalars.column())], [Item(scalars.aggregate(["COLLECT"]), "items")]
            source = grower.sound(unary(f"γ {listed(keys + collected)}", source, operators.aggregate, keys, collected))
    column = pick(grower.random, candidates())
    position = grower.fresh("c") if scalars.chance(0.4) else None
    clause = f"μ {quoted(column.name)}" + (f" WITH ORDINALITY {position}" if position else "")
    return unary(clause, source, operators.unnest, column, position)


def for_all(grower, source, scalars):
    keys, test = grower.some(source.table.columns, scalars.chance(0.85), 2), scalars.test(1)
    return unary(f"∀ {names_of(key.name for key in keys)} : {test.text}", source, operators.for_all, keys, test)


def sample(grower, source, scalars):
    """Only the samples that leave nothing to chance."""
    if scalars.chance(0.5):
        return unary("SAMPLE 1", source, lambda table: table)
    return unary("SAMPLE 1000 ROWS SEED 7", source, lambda table: table.with_rows(unordered(table.rows)))


def per_of(grower, source, *taken):
    names = grower.some([name for name in source.table.names if name not in taken], 0, grower.random.choice([1, 1, 2]))
    return f" PER {names_of(names)}" if names else "", names


def window(grower, source, scalars):
    def count():
        return e.literal(Fraction(grower.random.randint(1, 3)))

    positional = ["ROW_NUMBER", "NTILE", "LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE"]
    function, arguments = grower.random.choice([*analytics.RANKINGS, *positional]), []
    if function == "NTILE":
        arguments = [count()]
    elif function in ("FIRST_VALUE", "LAST_VALUE"):
        arguments = [scalars.anything(1)]
    elif function == "NTH_VALUE":
        arguments = [scalars.anything(1), count()]
    elif function in ("LAG", "LEAD"):
        value = scalars.anything(1)
        alike = value.type in SCALARS and (ANY not in grower.options.types or scalars.chance(0.8))
        arguments = [value, count(), scalars.value(value.type, 1) if alike else scalars.anything(0)]
        arguments = arguments[: grower.random.randint(1, 3)]
    keys, (per_text, per), name = scalars.sort_keys(), per_of(grower, source), grower.fresh("c")
    clause = f"WINDOW {function}({listed(arguments)}) SORT {listed(keys)}{per_text} AS {name}"
    return unary(clause, source, analytics.window, function, arguments, keys, per, name)


def rolling(grower, source, scalars):
    call, size = scalars.aggregate(PLAIN_AGGREGATES), grower.random.choice([None, 1, 2, 3])
    keys, (per_text, per), name = scalars.sort_keys(), per_of(grower, source), grower.fresh("c")
    clause = f"ROLLING {call} OVER {size or 'ALL'} ROWS SORT {listed(keys)}{per_text} AS {name}"
    return unary(clause, source, analytics.rolling, call, size, keys, per, name)


def top(grower, source, scalars):
    (text, offset, size), keys, (per_text, per) = cut_of(grower), scalars.sort_keys(), per_of(grower, source)
    return unary(f"TOP {text} {listed(keys)}{per_text}", source, analytics.top, offset, size, keys, per)


def sessionize(grower, source, scalars):
    column = pick(grower.random, scalars.columns(NUMBER, ANY, *TEMPORAL))
    spans = [timedelta(0), timedelta(seconds=15), timedelta(hours=1), timedelta(days=1)]
    gap = grower.random.choice([Fraction(0), Fraction(1, 2), Fraction(1)] if column.type in (NUMBER, ANY) else spans)
    (per_text, per), name = per_of(grower, source), grower.fresh("c")
    clause = f"SESSIONIZE {quoted(column.name)} GAP {e.literal(gap)}{per_text} AS {name}"
    return unary(clause, source, analytics.sessionize, column, gap, per, name)


def downsample(grower, source, scalars):
    column, width = pick(grower.random, scalars.columns(TIMESTAMP)), grower.random.choice(list(WIDTHS))
    function, max_rows = pick(grower.random, scalars.allowed(*PLAIN_AGGREGATES)), grower.random.choice([0, 0, 1, 2])
    generated = [name for name in source.table.names if name.startswith(("bucket", "count", function.lower()))]
    per_text, per = per_of(grower, source, column.name, *generated)
    clause = f"DOWNSAMPLE {quoted(column.name)} BY '{width}' USING {function}{per_text}"
    clause += f" FOR {max_rows} ROWS" if max_rows else ""
    return unary(clause, source, analytics.downsample, column, WIDTHS[width], function, per, max_rows)


def pivot(grower, source, scalars):
    key = pick(grower.random, scalars.columns(*SCALARS, ANY)).name
    value = pick(grower.random, (name for name in source.table.names if name != key))
    per_text, per = per_of(grower, source, key, value)
    return unary(f"PIVOT {quoted(value)} BY {quoted(key)}{per_text}", source, analytics.pivot, value, key, per)


def unpivot(grower, source, scalars):
    first = pick(grower.random, source.table.columns)
    others = scalars.columns() if ANY in grower.options.types else scalars.columns(first.type)
    names = [first.name, *(column.name for column in grower.some(others, 0, 2))]
    name, value = grower.fresh("c"), grower.fresh("c")
    return unary(f"UNPIVOT ({names_of(names)}) AS ({name}, {value})", source, analytics.unpivot, names, name, value)


STEPS = {
    "σ": select,
    "π": project,
    "ρ": rename,
    "view": view,
    "δ": distinct,
    "τ": sort,
    "λ": limit,
    "γ": aggregate,
    "μ": unnest,
    "∀": for_all,
    "SAMPLE": sample,
    "WINDOW": window,
    "ROLLING": rolling,
    "TOP": top,
    "SESSIONIZE": sessionize,
    "DOWNSAMPLE": downsample,
    "PIVOT": pivot,
    "UNPIVOT": unpivot,
}

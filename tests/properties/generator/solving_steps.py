"""SOLVE, the random operators where they leave nothing to chance, and a def that takes a relation."""

from tests.properties.generator.trees import Tree, unary
from tests.properties.generator.unary_steps import extension
from tests.properties.reference import expressions as e
from tests.properties.reference import operators
from tests.properties.reference.arithmetic import quotient
from tests.properties.reference.expressions import quoted
from tests.properties.reference.operators import Item
from tests.properties.reference.tables import Row, partitions, unordered
from tests.properties.reference.values import NUMBER, SCALARS, UndeterminedError


def _with_unknown(grower, source):
    name = grower.fresh("c")
    return grower.sound(extension(source, e.literal(None), name)), name


def solve(grower, source, scalars):
    known = scalars.column(NUMBER)
    source, unknown = _with_unknown(grower, source)
    keys = [each.name for each in grower.some(scalars.columns(*SCALARS), 0, 1)]

    def filled(table):
        """With keys, three times the unknown is the mean of the known values."""
        answers = {}
        for group in partitions(table, keys) if keys else ([row] for row in table.rows):
            values = [value for value in map(known, group) if value is not None]
            answers |= dict.fromkeys(map(id, group), quotient(sum(values), 3 * len(values)) if values else None)
        return table.with_rows(Row({**row, unknown: answers[id(row)]}, row.rank) for row in table.rows)

    per = f" PER `{keys[0]}`" if keys else ""
    return unary(f"SOLVE {unknown} * 2 = {known} - {unknown}{per}", source, filled)


def shuffle(grower, source, scalars):
    return unary("SHUFFLE SEED 7", source, lambda table: table.with_rows(unordered(table.rows)))


def roll(grower, source, scalars):
    def drawn(table):
        return table.with_rows(unordered(operators.limit(table, 0, 1).rows * 3))

    return Tree("ROLL", f"λ 3 (ROLL SEED 7 (λ 1 ({source.text})))", drawn, (source,))


def passed(grower, source, scalars):
    columns = grower.some(scalars.columns(*SCALARS), 1, 3)
    if not columns:
        raise UndeterminedError("a relation parameter lists a column")
    items, view, function = [Item(e.reference(each)) for each in columns], grower.fresh("V"), grower.fresh("f")
    listed = ", ".join(f"{quoted(each.name)}: {each.type}" for each in columns)
    declarations = f"{view} := {{ {source.text} }}; def {function}(P: RELATION({listed})): RELATION := {{ P }};"

    def called(table):
        return operators.rename(operators.project(table, items), "P")

    return Tree("passed", f"{function}({view})", called, (source,), declarations)


STEPS = {"SOLVE": solve, "SHUFFLE": shuffle, "ROLL": roll, "passed": passed}

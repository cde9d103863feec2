"""The conformance cases, with their inline tables moved. A position column keeps each table's order."""

import dataclasses
from decimal import Decimal
from random import Random

import relix
from relix.algebra.statements import TableDeclaration
from relix.syntax.parser.parse import parse_script
from relix.syntax.render.renderer import render
from tests.conformance.cases import CASES, assert_rows, write_files
from tests.cross_backend.homes import all_stored
from tests.properties.generator.data import StoredTable
from tests.properties.generator.storage import schema_text
from tests.properties.reference.expressions import listed, quoted
from tests.properties.reference.values import NUMBER

POSITION = "moved_position"

# The cases that cannot be moved, by name, with the reason.
EXEMPT = {
    **dict.fromkeys(
        [
            "catalogs/catalog-relations-gives-kind-count-and-outermost-materialization",
            "catalogs/catalog-columns-counts-by-value-and-only-for-inline-tables",
            "catalogs/catalog-keys-are-single-columns-without-nulls-or-repeats",
            "catalogs/catalog-plan-numbers-nodes-in-preorder-as-written",
            "catalogs/catalog-deps-is-transitive-and-lists-a-diamond-once",
        ],
        "it describes the declarations, which moving changes",
    ),
    **dict.fromkeys(
        [
            "engine/why-merges-duplicate-rows-and-shows-columns-as-text",
            "engine/why-of-a-join-numbers-rows-before-the-selection",
            "engine/why-counts-repeated-derivations-in-the-coefficient",
            "engine/why-treats-an-aggregation-as-a-leaf-and-a-view-as-transparent",
        ],
        "it names rows by their table, which the τ on positions hides",
    ),
}
# The same, by home and case, where a backend cannot hold the values.
CANNOT_STORE = {("in_sqlite", "expressions/round-is-exact-with-per-row-places"): "a decimal of 18 digits"}


@dataclasses.dataclass(frozen=True)
class MovedCase:
    name: str
    case: dict
    statements: tuple
    tables: dict  # by the place of their declarations among the statements


def movable_cases(folder, every=1, first=0):
    """Those that have an inline table and pass analysis, as the others never reach a source; or `every` nth of them."""
    found = []
    for each in [each for each in CASES if not each.marks and each.id not in EXEMPT][first::every]:
        (case,) = each.values
        try:
            statements = parse_script(case["script"])
            with relix.open(base_dir=folder, env={}, threads=1) as session:
                if any(isinstance(statement, TableDeclaration) for statement in statements):
                    session.load(write_files(case, folder))
                    tables = {i: _read(session, s) for i, s in enumerate(statements) if isinstance(s, TableDeclaration)}
                    found.append(MovedCase(each.id, case, statements, tables))
        except relix.RelixError:
            assert "error" in case, each.id
    return found


def _read(session, declaration):
    result = session.relation(quoted(declaration.name)).run()
    columns = [(column.name, str(column.type).upper()) for column in result.schema.columns]
    rows = [(*row, Decimal(position)) for position, row in enumerate(result.rows)]
    return StoredTable(declaration.name, [*columns, (POSITION, NUMBER)], rows)


def run_cases(homes, cases, folder, **session_options):
    """Gives a description of each case that fails."""
    cases = [each for each in cases if not any((home.name, each.name) in CANNOT_STORE for home in homes)]
    scripts = [_moved_script(number, each, homes) for number, each in enumerate(cases)]
    problems = []
    with all_stored(homes):
        for each, script in zip(cases, scripts, strict=True):
            with relix.open(**{"base_dir": folder, "env": {}, "threads": 1, **session_options}) as session:
                try:
                    _check(session, write_files({**each.case, "script": script}, folder), each.case)
                except (AssertionError, relix.RelixError) as error:
                    problems.append(f"{each.name}: {error}")
    return problems


def _moved_script(number, case, homes):
    lines = [render(statement) for statement in case.statements]
    for turn, (place, table) in enumerate(case.tables.items()):
        home, name = homes[turn % len(homes)], f"moved_{number}_{place}"
        home.add(name, table, Random(f"{case.name} {place}"))
        columns = listed(quoted(column) for column, _ in table.columns[:-1])
        lines[place] = f"""source {name} from {home.name} {{
            table: "{home.prefix}{name}", schema: {schema_text(table)} }};
            {lines[place].partition(":=")[0]}:= {{ π {columns} (τ {POSITION} ({name})) }};"""
    return "\n".join([*lines, *(home.declaration for home in homes)])


def _check(session, script, case):
    query = session.load(script)[-1]
    if "error" not in case:
        return assert_rows(query.run(), case)
    try:
        query.run()
    except relix.RelixError as error:
        assert all(word.lower() in str(error).lower() for word in case["error"]), f"another error: {error}"
    else:
        raise AssertionError("no error")

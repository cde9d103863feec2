"""Contributors, missing rows and column lineage, as text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import click

import relix
from relix.algebra.relations import Select
from relix.api.results.table_text import CUT
from relix.cli.output.formats import OutputFormat
from relix.errors import ParseError
from relix.syntax.parser.parse import parse_scalar

_HOW_TO_ASK = 'write the missing row as a σ, such as :whynot SELECT name = "Bo" (Report)'


def contributors(query: relix.Relation, where: str | None) -> Iterator[str]:
    for name, rows in query.contributors(where).items():
        result = rows.run()
        yield from OutputFormat("table").table(
            name, result.schema.names, result.rows, CUT if result.truncated else None
        )


def why_not(query: relix.Relation, where: str | relix.Expression) -> list[str]:
    return str(query.why_not(where)).split("\n")


def refuse_bare_test(text: str) -> None:
    """Refuses a `:whynot` that has the test but no relation."""
    with suppress(ParseError):
        parse_scalar(text)
        raise click.UsageError(_HOW_TO_ASK)


def why_empty(query: relix.Relation) -> list[str]:
    """`why_not`, with the test and the relation of a σ."""
    if not isinstance(query.node, Select):
        raise click.UsageError(_HOW_TO_ASK)
    return why_not(query._with_tree(query.node.input), relix.Expression(query.node.where))


def lineage(query: relix.Relation) -> Iterator[str]:
    rows = [(name, source) for name, sources in query.lineage().items() for source in sorted(sources) or [""]]
    return OutputFormat("table").lines(query.label or "", ("column", "source"), rows)

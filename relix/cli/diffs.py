"""`relix diff`: a summary of how two relations differ, by kind of change and by column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click

from relix.algebra.operators.diffs import ADDED, CHANGE, CHANGED, COLUMNS, REMOVED
from relix.algebra.values import escape_controls
from relix.api.relations.relation import Relation
from relix.api.session import Session
from relix.cli.inputs import format_of
from relix.cli.loading import split_keys
from relix.cli.options import Settings
from relix.cli.scripts import Script, load_script, open_sessions, read_scripts
from relix.cli.terminal import Terminal
from relix.errors import AnalysisError, ParseError


def summarize_diff(settings: Settings, old: str, new: str, keys: Sequence[str]) -> bool:
    """Prints the summary, and gives whether any row differs."""
    sides = {"Old": old, "New": new}
    files = {f"{name}File": text for name, text in sides.items() if format_of(text) and _is_file(text)}
    settings = replace(settings, inputs={**settings.inputs, **files})
    declares = settings.scripts or settings.expressions
    script, *more = read_scripts(settings) if declares else [Script("diff", Path.cwd(), [])]
    if more or settings.sql:
        raise click.UsageError("diff takes one script at most, and no --sql; --catalog FILE loads more declarations")
    terminal = Terminal(settings.quiet)
    with closing(open_sessions(settings, [script])) as opened:
        session = load_script(*next(opened), settings, terminal).session
        before, after = (
            session.relation(f"{name}File") if f"{name}File" in files else _read_expression(session, text)
            for name, text in sides.items()
        )
        changes = before.diff(after, split_keys(keys, before))
        counts = changes.aggregate([CHANGE, COLUMNS], "COUNT(*)").to_list()
    kinds: Counter[str] = Counter()
    columns: Counter[str] = Counter()
    for kind, names, count in counts:
        kinds[kind] += count
        columns.update(dict.fromkeys(names, count))
    lines = [(kind, kinds[kind]) for kind in (ADDED, REMOVED, CHANGED)]
    lines += [(f"  {escape_controls(name)}", columns[name]) for name in before.schema().names if name in columns]
    width, digits = max(len(name) for name, _ in lines), len(f"{max(kinds.values(), default=0):,}")
    terminal.write([f"{name:<{width}}  {count:>{digits},}" for name, count in lines])
    return bool(kinds)


def _read_expression(session: Session, text: str) -> Relation:
    try:
        return session.relation(text)
    except (AnalysisError, ParseError):
        if format_of(text) and " " not in text:
            raise click.UsageError(f"there is no file '{text}', and no such table") from None
        raise


def _is_file(text: str) -> bool:
    """`dw.json` is a table, unless there is such a file."""
    return "/" in text or Path(text).exists()

"""Reports on a script: its IR, plans, rewrites, diagnostics and provenance."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import islice

import relix
from relix.algebra.statements import Namespace
from relix.algebra.values import display, escape_controls
from relix.analysis.declarations.namespaces import DEFAULT_NAMESPACE
from relix.api.results.json_text import json_text
from relix.cli.output.formats import WIDTH, title
from relix.cli.scripts import LoadedScript, Script
from relix.cli.terminal import Terminal

Queries = Sequence[relix.Relation]

_RULE = "═" * WIDTH


def _namespace(script: Script) -> str:
    return next((each.name for each in script.statements if isinstance(each, Namespace)), DEFAULT_NAMESPACE)


def _plan(query: relix.Relation, analyze: bool = False) -> list[str]:
    return query.explain(analyze=analyze).rstrip("\n").split("\n")


def ir(loaded: LoadedScript) -> list[str]:
    queries = [(each.label or "", each.node) for each in loaded.queries]
    return loaded.session.model().ir(None, queries).rstrip("\n").split("\n")


def rewrites(query: relix.Relation) -> Iterator[str]:
    return (escape_controls(f"[{each.code}]  {each.detail}") for each in query.optimized().rewrites())


def rewritten_plans(queries: Queries) -> Iterator[str]:
    for query in queries:
        rewritten = query.optimized()
        yield title(query.label or "")
        yield from rewrites(rewritten)
        yield from map(escape_controls, _plan(rewritten))


def plans(queries: Queries, analyze: bool = False) -> Iterator[str]:
    for index, query in enumerate(queries):
        if len(queries) > 1:
            yield from [""] * bool(index)
            yield f"-- query {query.label}"
        yield from map(escape_controls, _plan(query, analyze))


def json_plans(script: Script, queries: Queries, analyze: bool) -> Iterator[str]:
    for query in queries:
        plan = json.loads(query.explain_json(analyze=analyze))
        yield _compact({"script": script.name, "query": query.label, "plan": plan})


def rewritten_script(loaded: LoadedScript) -> Iterator[str]:
    yield from filter(None, [loaded.session.definitions().rstrip("\n")])
    for query in loaded.queries:
        yield f"query {{ {query.optimized().render()} }};"


def optimizer_report(loaded: LoadedScript) -> Iterator[str]:
    pairs = [(query, query.optimized()) for query in loaded.queries]
    fired = [each for _, rewritten in pairs for each in rewritten.rewrites()]
    yield _RULE
    yield f"RELIX OPTIMIZER  namespace={_namespace(loaded.script)}  transformations={len(fired)}"
    yield from (_RULE, "", title("SUMMARY"))
    names = {each.code: escape_controls(re.split(": |, over ", each.detail)[0]) for each in fired}
    for code, count in sorted(Counter(each.code for each in fired).items()):
        yield f"  {code}  {names[code]} ".ljust(WIDTH - len(f" ×{count}"), ".") + f" ×{count}"
    yield from ("", title("TREES"))
    for query, rewritten in pairs:
        trees = f"  before:  {query.render()}", f"  after:   {rewritten.render()}"
        yield from (f"── {query.label}", *map(escape_controls, trees))
    yield from ("", title("DETAIL"))
    for query, rewritten in pairs:
        count, span = len(rewritten.rewrites()), query.node.span
        yield f"── {query.label} ({count} transformation{'s' * (count != 1)})"
        yield from (f"  {line}{f' @ {span.place}' if span else ''}" for line in rewrites(rewritten))
    yield _RULE


def json_diagnostics(found: Sequence[relix.Diagnostic]) -> str:
    return _compact({"diagnostics": [asdict(each) for each in found]})


def bundle(script: Script, found: Sequence[relix.Diagnostic], queries: Queries) -> str:
    entries = [_bundle_entry(query) for query in queries]
    return _compact({"namespace": _namespace(script), "diagnostics": [asdict(d) for d in found], "queries": entries})


def _bundle_entry(query: relix.Relation) -> dict[str, object]:
    rewritten, physical = query.optimized(), None
    events = rewritten.events()
    with suppress(relix.RelixError):
        plan = rewritten.plan()
        physical, events = json.loads(plan.json()), [*events, *plan.events]
    return {
        "label": query.label,
        "logicalPlan": json.loads(query.render_json()),
        "optimizations": [
            {"code": r.code, "target": r.relation_name, "detail": r.detail} for r in rewritten.rewrites()
        ],
        "physicalPlan": physical,
        "events": [{key: getattr(e, key) for key in ("stage", "code", "description", "target")} for e in events],
    }


def provenance(
    query: relix.Relation, semiring: str, weight: str | None, as_json: bool, terminal: Terminal, most: int | None = None
) -> Iterator[str]:
    """The annotated rows. A table has no more than `most` of them."""
    found = query.provenance(semiring, weight)
    for each in found.notes:
        terminal.note(each)
    names = list(found.schema.names)
    if as_json:
        tuples = [{"row": row.as_dict(), "provenance": display(annotation)} for row, annotation in found]
        yield json_text({"query": query.label, "semiring": found.semiring, "schema": names, "tuples": tuples})
        return
    rows = [
        [escape_controls(display(value)) for value in (*row, annotation)] for row, annotation in islice(found, most)
    ]
    header = [*map(escape_controls, names), "[prov]"]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    first, *rest = ("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in (header, *rows))
    rule = "-" * (sum(widths) + 2 * len(names))
    yield from (query.label or "", rule, first, rule, *rest, rule)
    first_few = f"the first {len(rows)} of " * (len(rows) < len(found))
    yield f"({first_few}{len(found)} tuple{'s' * (len(found) != 1)}; provenance semiring: {found.semiring})"


def _compact(document: object) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))

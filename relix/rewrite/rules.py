"""What a rule is, and the sweep that applies a family of them until none fires."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from relix.algebra.heading import Heading
from relix.algebra.relations import Rel
from relix.analysis.headings import heading_of
from relix.errors import AnalysisError
from relix.rewrite.facts import subject_of
from relix.rewrite.sites import Site, open_inputs, rebuilt, sites_of

Kinds = type | tuple[type, ...]


@dataclass
class Query:
    """What the phases know of the query as a whole, and what they have done to it."""

    # Whatever stands before a dot in some reference, in lower case.
    qualifiers: set[str] = field(default_factory=set)
    shared: set[Rel] = field(default_factory=set)
    firings: list[tuple[str, str]] = field(default_factory=list)
    _sites: list[Site] = field(default_factory=list)

    def sites(self, root: Rel) -> list[Site]:
        """Most phases change nothing, so the last answer is kept."""
        if not self._sites or self._sites[-1].relation is not root:
            self._sites = sites_of(root)
        return self._sites

    def report(self, code: str, what: str, where: Rel) -> None:
        self.firings.append((code, f"{what}, over {subject_of(where)}"))

    def accepts(self, new: Rel, old: Rel) -> bool:
        """Whether `new` is well typed, and no expression of the query could tell its heading from that of `old`."""
        try:
            after = heading_of(new)
        except AnalysisError:
            return False
        before = heading_of(old)
        return before is after or self._look_alike(before, after)

    def _look_alike(self, before: Heading, after: Heading) -> bool:
        if before.open != after.open or len(before.columns) != len(after.columns):
            return False
        for old, new in zip(before.columns, after.columns, strict=True):
            if old.name != new.name or old.type != new.type:
                return False
            if old.origin != new.origin and self.qualifiers:
                # A first origin would end the rule that ignores qualifiers where no column has one.
                if old.origin is None or old.origin[0] in self.qualifiers:
                    return False
                if new.origin and new.origin[0] in self.qualifiers:
                    return False
        return self.qualifiers.isdisjoint(before.open_origins ^ after.open_origins)


Phase = Callable[[Rel, Query], Rel]
Law = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Rule:
    """`law` gets a node of class `on` and what its phase knows, and gives an equivalent node or None.

    With `over`, an operator's input is of that class, and is not shared, as the law takes it apart.
    """

    code: str
    what: str
    on: Kinds
    over: Kinds | None
    law: Law


def rule(code: str, what: str, on: Kinds, over: Kinds | None = None) -> Callable[[Law], Rule]:
    return lambda law: Rule(code, what, on, over, law)


class RuleBook(dict[type, list[Rule]]):
    """The rules for each class of node, in the order given."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules

    def __missing__(self, kind: type) -> list[Rule]:
        return self.setdefault(kind, [each for each in self._rules if issubclass(kind, each.on)])


class Sweep:
    """A phase that tries its rules, in order, on each operator: before its inputs are rewritten, and again after.

    A result is kept only if the query `accepts` it, so no law need check names, types or qualifiers.
    """

    def __init__(self, *rules: Rule) -> None:
        self._book = RuleBook(rules)

    def __call__(self, root: Rel, query: Query) -> Rel:
        sites = query.sites(root)
        if not any(self._book[type(site.relation)] for site in sites):
            return root
        query.shared = {site.relation for site in sites if site.readers > 1}
        done: dict[Rel, Rel] = {}
        # What each operator has turned into; itself, while no rule has fired on it and no input has changed.
        became: dict[Rel, Rel] = {}
        stack = [root]
        while stack:
            relation = stack[-1]
            if relation in done:
                stack.pop()
                continue
            successor = became.get(relation) or self._fire(relation, query)
            inputs = open_inputs(relation)
            waiting = [each for each in inputs if each not in done] if successor == relation else []
            if successor == relation and not waiting:
                successor = rebuilt(relation, [done[each] for each in inputs])
            became[relation] = successor
            if relation in query.shared:
                query.shared |= {successor, done.get(successor, successor)}
            if waiting:
                stack += reversed(waiting)
            elif successor == relation:
                done[relation] = relation
            elif successor in done:
                done[relation] = done[successor]
            else:
                stack.append(successor)
        return done[root]

    def _fire(self, relation: Rel, query: Query) -> Rel:
        for each in self._book[type(relation)]:
            if each.over:
                inputs = open_inputs(relation)
                if not inputs or not isinstance(inputs[0], each.over) or inputs[0] in query.shared:
                    continue
            result: Rel | None = each.law(relation, query)
            if result is not None and query.accepts(result, relation):
                query.report(each.code, each.what, relation)
                return result
        return relation

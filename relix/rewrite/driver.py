"""The rule driver: defines a rewrite rule, and the pass that applies a family of rules until none fires."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from relix.algebra.heading import Heading
from relix.algebra.loop_scopes import free_loop_refs
from relix.algebra.node import Node
from relix.algebra.relations import Rel
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError
from relix.rewrite.barriers import Subtree, rebuild, rewritable_inputs, subtrees_of
from relix.rewrite.row_facts import subject_of
from relix_dialects.checkpoints import checkpoint

Kinds = type | tuple[type, ...]


@dataclass
class RewriteContext:
    """The state that the phases share: facts about the whole query, and the rules that have fired."""

    # Whatever stands before a dot in some reference, in lower case.
    qualifiers: set[str] = field(default_factory=set)
    shared: set[Rel] = field(default_factory=set)
    firings: list[tuple[str, str]] = field(default_factory=list)
    has_loops: bool = False
    # The model's, for a rule that writes a call.
    bind: Callable[[Node], Node] | None = None
    _subtrees: list[Subtree] = field(default_factory=list)

    def subtrees(self, root: Rel) -> list[Subtree]:
        """The subtrees of `root`. Most phases change nothing, so the last answer is cached."""
        if not self._subtrees or self._subtrees[-1].relation is not root:
            self._subtrees = subtrees_of(root)
        return self._subtrees

    def report(self, code: str, description: str, where: Rel) -> None:
        self.firings.append((code, f"{description}, over {subject_of(where)}"))

    def accepts(self, new: Rel, old: Rel) -> bool:
        """Whether `new` is well typed, and no expression of the query could tell its heading from that of `old`.

        It must also mention the same enclosing loops: a step that no longer mentions its loop's name is invalid.
        """
        if self.has_loops and _loops_mentioned(new) != _loops_mentioned(old):
            return False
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


def _loops_mentioned(relation: Rel) -> set[str]:
    return {each.name.lower() for each in free_loop_refs(relation)}


Phase = Callable[[Rel, RewriteContext], Rel]
RuleFunction = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Rule:
    """A rewrite rule. `apply` gets a node of class `on` and its phase's context, and gives an equivalent node or None.

    With `over`, an operator's input is of that class, and is not shared, as the rule takes it apart.
    """

    code: str
    description: str
    on: Kinds
    over: Kinds | None
    apply: RuleFunction


def rule(code: str, description: str, on: Kinds, over: Kinds | None = None) -> Callable[[RuleFunction], Rule]:
    return lambda law: Rule(code, description, on, over, law)


class RuleIndex(dict[type, list[Rule]]):
    """The rules for each class of node, in the order given."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules

    def __missing__(self, kind: type) -> list[Rule]:
        return self.setdefault(kind, [each for each in self._rules if issubclass(kind, each.on)])


class RulePass:
    """A phase that tries its rules, in order, on each operator: before its inputs are rewritten, and again after.

    A result is kept only if the query `accepts` it, so no rule need check names, types or qualifiers.
    """

    def __init__(self, *rules: Rule) -> None:
        self._index = RuleIndex(rules)

    def __call__(self, root: Rel, context: RewriteContext) -> Rel:
        subtrees = context.subtrees(root)
        if not any(self._index[type(subtree.relation)] for subtree in subtrees):
            return root
        context.shared = {subtree.relation for subtree in subtrees if subtree.readers > 1}
        done: dict[Rel, Rel] = {}
        # What each operator has turned into; itself, while no rule has fired on it and no input has changed.
        became: dict[Rel, Rel] = {}
        stack = [root]
        while stack:
            checkpoint()
            relation = stack[-1]
            if relation in done:
                stack.pop()
                continue
            successor = became.get(relation) or self._fire(relation, context)
            inputs = rewritable_inputs(relation)
            waiting = [each for each in inputs if each not in done] if successor == relation else []
            if successor == relation and not waiting:
                successor = rebuild(relation, [done[each] for each in inputs])
            became[relation] = successor
            if relation in context.shared:
                context.shared |= {successor, done.get(successor, successor)}
            if waiting:
                stack += reversed(waiting)
            elif successor == relation:
                done[relation] = relation
            elif successor in done:
                done[relation] = done[successor]
            else:
                stack.append(successor)
        return done[root]

    def _fire(self, relation: Rel, context: RewriteContext) -> Rel:
        for each in self._index[type(relation)]:
            if each.over:
                inputs = rewritable_inputs(relation)
                if not inputs or not isinstance(inputs[0], each.over) or inputs[0] in context.shared:
                    continue
            result: Rel | None = each.apply(relation, context)
            if result is not None and context.accepts(result, relation):
                context.report(each.code, each.description, relation)
                return result
        return relation

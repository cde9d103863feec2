"""The simplify phase: applies the arithmetic and predicate rules to every expression of every operator."""

from __future__ import annotations

from relix.algebra.node import Node, transform
from relix.algebra.operators.analytics import Rolling, Top, Window
from relix.algebra.relations import Aggregate, AggregateItem, ForAll, Item, Join, Lateral, Project, Rel, Select, Sort
from relix.algebra.scalars import Parameter
from relix.analysis.schema.column_names import aggregate_name, item_name
from relix.analysis.schema.headings import heading_of
from relix.rewrite.barriers import Subtree, rebuild
from relix.rewrite.driver import RewriteContext, Rule, RuleIndex
from relix.rewrite.number_facts import NumberAnalysis

_WITH_CONDITION = (Select, Join, ForAll)
_WITH_VALUES = (Project, Aggregate, Sort, Top, Window, Rolling, Lateral)


class Simplify:
    """A phase. `in_conditions` applies only where UNKNOWN counts as false."""

    def __init__(self, *rules: Rule, in_conditions: Rule) -> None:
        self._anywhere = RuleIndex(rules)
        self._in_conditions = RuleIndex([in_conditions])

    def __call__(self, root: Rel, context: RewriteContext) -> Rel:
        new: dict[Subtree, Rel] = {}
        subtrees = context.subtrees(root)
        for subtree in subtrees:
            relation = subtree.relation
            if subtree.inputs and isinstance(relation, _WITH_CONDITION + _WITH_VALUES):
                relation = self._simplify_operator(relation, context)
            new[subtree] = rebuild(relation, [new[each] for each in subtree.inputs])
        return new[subtrees[-1]]

    def _simplify_operator(self, relation: Rel, context: RewriteContext) -> Rel:
        numbers = NumberAnalysis(relation)
        fired: dict[str, Rule] = {}

        def apply_rules(scalar: Node, index: RuleIndex = self._anywhere) -> Node:
            while True:
                for each in index[type(scalar)]:
                    if (result := each.apply(scalar, numbers)) is not None:
                        fired[each.code], scalar = each, result
                        break
                else:
                    return scalar

        def simplify(part: Node) -> Node:
            if isinstance(part, Rel):
                return part
            part = transform(part, apply_rules, _written_parts)
            return apply_rules(part, self._in_conditions) if isinstance(relation, _WITH_CONDITION) else part

        result = relation.map_children(simplify)
        if not fired or not context.accepts(result := _preserve_names(result, relation), relation):
            return relation
        for each in fired.values():
            context.report(each.code, each.description, relation)
        return result


def _written_parts(node: Node) -> tuple[Node, ...]:
    return () if isinstance(node, Parameter) else node.children


def _preserve_names(new: Rel, old: Rel) -> Rel:
    """Gives an alias to each item whose default name has changed, so `x + 0` is still `_col0`."""
    if not isinstance(new, Project | Aggregate):
        return new
    written = zip(old.children[1:], heading_of(old).names, strict=True)

    def named(item: Node) -> Node:
        if isinstance(item, Rel):
            return item
        before, name = next(written)
        return item if _default_name(item) == _default_name(before) else item.replace(alias=name)

    return new.map_children(named)


def _default_name(item: Node) -> str:
    assert isinstance(item, Item | AggregateItem)
    return item_name(item, "") if isinstance(item, Item) else aggregate_name(item)

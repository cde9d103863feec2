"""The rewriter's phases, in their order."""

from __future__ import annotations

import math

from relix.algebra.node import Node
from relix.algebra.operators.in_engine import Loop
from relix.algebra.relations import Binary, Lateral, Rel, SetOperation
from relix.algebra.scalars import Arithmetic
from relix.rewrite.driver import Phase, RewriteContext, RulePass
from relix.rewrite.rules import (
    arithmetic,
    duplicates,
    empty_relations,
    grouping_sets,
    limits,
    predicates,
    projections,
    recursion,
    selections,
    sets,
    views,
)
from relix.rewrite.rules.column_pruning import prune
from relix.rewrite.rules.filter_pushdown.walk import push_selections
from relix.rewrite.rules.simplification import Simplify
from relix.syntax.lexer.tokens import MAX_NESTING

PHASES: dict[str, Phase] = {
    "preamble": RulePass(
        views.rename_once,
        views.drop_unused_name,
        views.drop_idle_pairs,
        views.compose_pairs,
        views.uncorrelated_lateral,
    ),
    "simplify": Simplify(
        arithmetic.fold_arithmetic,
        arithmetic.fold_concatenation,
        arithmetic.add_zero,
        arithmetic.times_one,
        arithmetic.times_zero,
        arithmetic.negate_twice,
        arithmetic.gather_literals,
        arithmetic.call_once,
        predicates.fold_branches,
        predicates.not_twice,
        predicates.constant_last,
        predicates.drop_repeats,
        predicates.drop_implied_bounds,
        in_conditions=predicates.contradiction,
    ),
    "pushdown": push_selections,
    "cleanup": RulePass(
        empty_relations.false_selection,
        empty_relations.over_empty,
        empty_relations.append_nothing,
        selections.merge_selections,
        projections.drop_identity,
        projections.merge_projections,
        projections.project_below_selection,
        projections.project_below_unnest,
        projections.unnest_collected,
        duplicates.drop_redundant_aggregate,
        duplicates.distinct_of_set,
        duplicates.distinct_under_grouping,
        duplicates.sort_of_sorted,
        sets.with_itself,
        sets.with_subset,
        sets.combine_selections,
        sets.rename_above,
        sets.project_above,
        sets.factor_product,
        sets.times_unit,
    ),
    "sip": RulePass(
        recursion.select_into_fix,
        recursion.bounded_closure,
        recursion.bounded_path,
        recursion.bounded_trace,
        selections.stop_generator,
    ),
    "limit": RulePass(
        limits.limit_below_projection,
        limits.limit_below_rename,
        limits.top,
        limits.limit_each_side,
        limits.limit_below_solve,
    ),
    "grouping": RulePass(grouping_sets.group_by_all_keys_first),
    "prune": prune,
}

# How far below the root views are inlined: everywhere, unless the result would then nest too deeply to be parsed.
_INLINING_DEPTHS = (math.inf, MAX_NESTING // 4, 0)


def optimize(tree: Rel, bind: views.Binder | None = None) -> tuple[Rel, list[tuple[str, str]]]:
    """A bound tree with the same answer, and the (code, detail) of each rule that fired.

    Given the model's `bind`, a view keeps its name if its body names something that the query could not.
    """
    for deepest in _INLINING_DEPTHS:
        context = RewriteContext(bind=bind)
        result = views.inline_views(tree, context, bind, deepest)
        context.has_loops = any(isinstance(each.relation, Loop) for each in context.subtrees(result))
        for phase in PHASES.values():
            result = phase(result, context)
        if not _nests_too_deeply(result) or _nests_too_deeply(tree):
            return result, context.firings
    return tree, []


def _nests_too_deeply(root: Node) -> bool:
    """Whether the brackets of the tree's text might pass the parser's limit."""
    level = {id(root): root}
    for _ in range(MAX_NESTING):
        pending, seen, level = list(level.values()), level, {}
        for node in pending:
            children = node.children
            if len(children) > 1 and _chains(node, children[0]):
                first, children = children[0], children[1:]
                if id(first) not in seen:
                    pending.append(seen.setdefault(id(first), first))
            for child in children:
                level[id(child)] = child
        if not level:
            return False
    return True


def _chains(node: Node, first: Node) -> bool:
    """Whether the node's first operand can be written without brackets."""
    if isinstance(node, Arithmetic):
        return isinstance(first, Arithmetic) and (node.operator in "+-" or first.operator in "*/")
    if isinstance(node, SetOperation) and isinstance(first, SetOperation):
        return first.kind is node.kind and first not in node.operands[1:]
    return isinstance(node, (Binary, Lateral)) and isinstance(first, (Binary, Lateral))

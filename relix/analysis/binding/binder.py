"""The binder: attaches to each name in a tree the symbol that it refers to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, TypeVar, cast

from relix.algebra.desugar.forms import UsingJoin
from relix.algebra.desugar.shorthands import ColumnOrClock
from relix.algebra.loop_scopes import free_loop_refs, replace_loop_refs
from relix.algebra.node import Node, postorder, transform
from relix.algebra.operators.analytics import IntervalJoin
from relix.algebra.operators.in_engine import Loop
from relix.algebra.operators.subqueries import Subquery
from relix.algebra.relations import Lateral, Name, Rel, TableCall, TableDef, clause_children
from relix.algebra.scalars import Argument, Call, Ref, ScalarDef
from relix.algebra.symbols import Function, RelationSymbol
from relix.analysis.binding.collations import desugar_collations
from relix.analysis.binding.correlation import bind_subqueries
from relix.analysis.binding.http_parameters import push_http_inputs
from relix.analysis.binding.relation_parameters import check_all_passed, check_columns
from relix.analysis.binding.shorthands import expand_shorthands, has_shorthands, mark_clock_word
from relix.analysis.binding.using_joins import desugar_using
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError

N = TypeVar("N", bound=Node)
Use = Name | Call | TableCall | Lateral


class NameResolver(Protocol):
    """A name resolver for one scope. Both methods raise an AnalysisError for an unknown name."""

    def relation(self, name: Name) -> RelationSymbol: ...

    def function(self, call: Call | TableCall | Lateral) -> Function | ScalarDef | TableDef: ...


def _unchecked_parts(node: Node) -> Sequence[Node]:
    # A relation that has its heading is bound throughout. An interval's ends are columns, whatever they are called.
    parts = node.inputs if isinstance(node, IntervalJoin) else node.children
    return [part for part in parts if "_heading" not in part.__dict__]


def _is_unbound(node: Node) -> bool:
    if isinstance(node, Name):
        return node.symbol is None
    return isinstance(node, Call | TableCall | Lateral) and node.function is None


def unbound_uses(tree: Node) -> Iterator[Use]:
    return filter(_is_unbound, postorder(tree, _unchecked_parts))  # type: ignore[arg-type]


def bind_names(tree: N, names: NameResolver, arguments: Mapping[str, Argument] | None = None) -> N:
    """Binds the names in `tree`. `arguments` are the parameters of the def whose body it is, in lower case."""

    # A subquery's headings wait for those of the rows around it.
    in_one_pass = not any(isinstance(each, Subquery) for each in postorder(cast(Node, tree), _unchecked_parts))

    def visit(node: Node) -> Node:
        if arguments and isinstance(node, Ref) and len(node.parts) == 1 and node.parts[0].lower() in arguments:
            return arguments[node.parts[0].lower()].replace(span=node.span)
        if isinstance(node, Ref):
            return mark_clock_word(node, lambda call: bind_use(call, names), has_row=isinstance(tree, Rel))
        if _is_unbound(node):
            node = bind_use(node, names)  # type: ignore[arg-type]
        node = desugar_collations(node, lambda call: bind_use(call, names))
        if isinstance(node, TableCall):
            _refuse_columns(node, qualified_too=in_one_pass)
        return _finish_binding(node) if in_one_pass and isinstance(node, Rel) else node

    named = transform(tree, visit, _unchecked_parts)
    return named if in_one_pass or not isinstance(named, Rel) else cast(N, bind_subqueries(named, _finish_binding))


def _finish_binding(relation: Rel) -> Rel:
    return push_http_inputs(bind_loop(relation))


def _refuse_columns(call: Node, qualified_too: bool) -> None:
    for column in postorder(call, lambda each: () if isinstance(each, ColumnOrClock) else clause_children(each)):
        if isinstance(column, Ref) and (qualified_too or len(column.parts) == 1):
            message = f"a table function's argument is a constant, so it cannot read '{'.'.join(column.parts)}'"
            raise AnalysisError(message, column.span, "to call it for each row of R, write R LATERAL f(…)")


def bind_use(use: Use, names: NameResolver) -> Node:
    if isinstance(use, Name):
        return use.replace(symbol=names.relation(use))
    function = names.function(use)
    if isinstance(use, Call) and isinstance(function, TableDef):
        hint = "call it where a relation goes, or after LATERAL"
        raise AnalysisError(f"{function.name} is a table function, so it gives no value", use.span, hint)
    if not isinstance(use, Call) and not isinstance(function, TableDef):
        raise AnalysisError(f"{function.name} is not a table function: it gives a value", use.span)
    if not isinstance(use, Call) and isinstance(function, TableDef):
        check_all_passed(use, function)
    return use.replace(function=function)


def bind_loop(relation: Rel) -> Rel:
    """Gives a loop's name its base's heading. A loop whose base mentions an outer loop waits for that to be bound.

    So do a USING and the other short forms, which need their inputs' headings, and the check of what a call passes.
    """
    if has_shorthands(relation) and all(m.heading is not None for m in free_loop_refs(relation)):
        relation = expand_shorthands(relation)
    if isinstance(relation, UsingJoin | TableCall) and all(m.heading is not None for m in free_loop_refs(relation)):
        if isinstance(relation, UsingJoin):
            return desugar_using(relation)
        check_columns(relation)
    if not isinstance(relation, Loop) or any(each.heading is None for each in free_loop_refs(relation.base)):
        return relation
    heading = heading_of(relation.base).qualified(relation.name)
    return replace_loop_refs(
        relation, lambda each: each if each.heading == heading else each.replace(heading=heading), bind_loop
    )

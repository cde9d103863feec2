"""Table function expansion: substitutes a call's relations for the relation parameters in the body."""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakValueDictionary

from relix.algebra.loop_scopes import free_loop_refs, replace_loop_refs
from relix.algebra.node import derive_cached, fold, node, postorder
from relix.algebra.operators.in_engine import Loop, Recur
from relix.algebra.operators.subqueries import operands_of, with_operands
from relix.algebra.relations import Item, Name, Project, Rel, Rename, TableCall, TableDef
from relix.algebra.scalars import Argument, Ref, Scalar
from relix.algebra.symbols import RelationParameter

# Equal calls share one body. Otherwise defs that each call the one before twice would double the work at each step.
_BODIES: WeakValueDictionary[tuple[TableDef, tuple[Rel, ...]], Rel] = WeakValueDictionary()


@node
class _PassedColumn(Argument):
    """A passed relation's column, which has the type that the parameter declares and is checked to fit it."""


def passed_column(value: Scalar) -> Scalar:
    """The column itself, if `value` is one of a passed relation."""
    return value.value if isinstance(value, _PassedColumn) and value.value else value


def body_of(call: TableCall) -> Rel:
    function = call.function
    assert function is not None, "the tree is not bound"
    if not call.relations:
        return function.body

    def shared(_: Rel) -> Rel:
        key = function, call.relations
        return _BODIES.get(key) or _BODIES.setdefault(key, _substitute_relations(*key))

    return derive_cached(call, "_body", shared, lambda _: ())


def _substitute_relations(function: TableDef, relations: tuple[Rel, ...]) -> Rel:
    given = {
        each: _project_declared_columns(each, passed)
        for each, passed in zip(function.relations, relations, strict=True)
    }

    def fill(relation: Rel) -> Rel:
        symbol = relation.symbol if isinstance(relation, Name) else None
        return given[symbol] if isinstance(symbol, RelationParameter) else relation

    outer_loops = {mention.name.lower() for each in relations for mention in free_loop_refs(each)}
    return _transform_relations(_rename_loops(outer_loops, function.body), fill)


def _project_declared_columns(parameter: RelationParameter, passed: Rel) -> Rel:
    columns = (
        Item(_PassedColumn(f"{parameter.name}.{each.name}", each.type, "", Ref((each.name,))), each.name)
        for each in parameter.heading.columns
    )
    return Rename(Project(passed, tuple(columns)), parameter.name)


def _rename_loops(names: set[str], body: Rel) -> Rel:
    """Renames the body's loops of these names, which would capture references to a caller's loop."""
    if not names:
        return body
    own = (each.name for each in postorder(body, operands_of) if isinstance(each, Loop))
    suffix = "'" * (1 + max(name.count("'") for name in (*names, *own)))

    def renamed(loop: Rel) -> Rel:
        if not isinstance(loop, Loop) or loop.name.lower() not in names:
            return loop
        name = loop.name + suffix
        return replace_loop_refs(loop, lambda each: Rename(Recur(name, each.heading), each.name)).replace(name=name)

    return _transform_relations(body, renamed)


def _transform_relations(root: Rel, change: Callable[[Rel], Rel]) -> Rel:
    return fold(root, lambda relation, operands: change(with_operands(relation, operands)), operands_of)

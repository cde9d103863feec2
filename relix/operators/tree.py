"""TREE. Python finds each row's place in the hierarchy, and SQL gathers the rows under each root as a `Forest`."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, connected_components
from sqlglot import exp

from relix.algebra.operators.in_engine import Tree
from relix.algebra.relations import JoinKind
from relix.analysis.schema.headings import derive_heading
from relix.errors import QueryExecutionError
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import LoweredAggregate, group_by, min_of, unnamed_heading
from relix.lowering.relations.joins import build_join
from relix.lowering.relations.rows import add_filter, prepare_sort, with_column
from relix.lowering.scalars import forests, nested
from relix.lowering.scalars.comparison import make_comparable
from relix.lowering.scalars.display import quote_value
from relix.lowering.select_builder import OrderKey, SelectBuilder, window
from relix.operators.arrays import Array, counts, numbers_in, run_starts
from relix.operators.graphs.network import adjacency
from relix.operators.host import Host
from relix.operators.numbered_rows import NumberedRows, equi_join, project_values
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, facts, type_of
from relix_dialects.types import COUNT, ListOf


def tree(host: Host, plan_node: PlanNode) -> SelectBuilder:
    node, context = plan_node.node, host.context
    assert isinstance(node, Tree)
    ordered = host.apply(lambda builder: _sort_siblings(context, node, builder), host.lower(plan_node.inputs[0]))
    rows = NumberedRows(host, ordered, partial(_link_columns, context, node))
    parents = _find_parents(host, node, rows)
    numbers, levels = _walk_depth_first(parents)
    if len(numbers) < rows.count:
        raise _hierarchy_error(host, node, rows, _first_on_a_cycle(parents), "a cycle through the row")
    roots, below = levels == 0, levels > 0
    family = np.cumsum(roots)

    members, (own, level) = rows.take(numbers[below], counts(family[below]), counts(levels[below] - 1))
    kept = [
        (n, v) for n, v in zip(members.heading.names, members.values, strict=True) if n.lower() != node.name.lower()
    ]
    entry = forests.entry(level, nested.struct(kept))
    gathered = sql.call(Op.COLLECT, ListOf(type_of(entry)), entry, members.order[0].value, constant=False)
    families = group_by(context, members, [own], [LoweredAggregate([gathered])], unnamed_heading(2))

    builder, (own,) = rows.take(numbers[roots], counts(family[roots]))
    width, carried = len(builder.values), [*builder.values, *builder.hidden.values(), builder.order[0].value, own]
    both = build_join(
        context,
        JoinKind.LEFT_OUTER,
        project_values(builder, carried),
        families,
        lambda left, right, _: [sql.binary_predicate(exp.EQ, left.values[-1], right.values[0])],
    )
    rank, _, _, entries = both.values[-4:]
    hidden = dict(zip(builder.hidden, both.values[width:], strict=False))
    result = both.but(
        heading=builder.heading, values=both.values[:width], hidden=hidden, order=(OrderKey(rank, position=True),)
    )
    children = sql.coalesce(type_of(entries), entries, sql.call(Op.ARRAY, type_of(entries)))
    return with_column(result, derive_heading(node, [builder.heading]), nested.forest(children, node.name))


def _sort_siblings(context: Context, node: Tree, builder: SelectBuilder) -> SelectBuilder:
    if not node.order:
        return builder
    builder, keys, _ = prepare_sort(context, builder, node.order, (), "TREE")
    return builder.but(order=(*keys, *builder.order), natural=builder.natural and not keys)


def _link_columns(context: Context, node: Tree, builder: SelectBuilder, position: Expr) -> list[Expr]:
    """The position of the first row with this key; then the key and the parent, in a form to compare."""
    key, parent = make_comparable(context, [builder.named(node.key), builder.named(node.parent)])
    first = window(min_of(position), [] if facts(key).constant else [key])
    return [sql.case(COUNT, [(sql.is_null(key), position)], first), key, parent]


def _find_parents(host: Host, node: Tree, rows: NumberedRows) -> Array:
    """The number of each row's parent; for a root, the number of rows."""
    computed = rows.read_computed()
    position, first = computed.values[:2]
    duplicates = add_filter(
        host.context,
        project_values(computed, [position, first]),
        lambda each: [sql.binary_predicate(exp.NEQ, *each.values)],
    )
    if len(repeated := numbers_in(host.to_arrow(duplicates).arrays[1])):
        raise _hierarchy_error(host, node, rows, repeated.min() - 1, "more than one row")
    children = add_filter(host.context, rows.read_computed(), lambda each: [sql.is_not_null(each.values[3])])
    pairs = equi_join(host.context, children, 3, rows.read_computed(), 2)
    child, parent = map(numbers_in, host.to_arrow(project_values(pairs, pairs.values[::4])).arrays)
    parents = np.full(rows.count, rows.count)
    parents[child - 1] = parent - 1
    return parents


def _walk_depth_first(parents: Array) -> tuple[Array, Array]:
    """The rows that a root leads to, each before its children, and their levels.

    A walk round the hierarchy enters row i at stop i, and leaves it at stop `size + i`. Each stop has one next stop.
    """
    size = len(parents) + 1
    children = np.argsort(parents, kind="stable")
    eldest = run_starts(parents[children])
    following = np.r_[np.arange(size) + size, parents + size]
    following[parents[children[eldest]]] = children[eldest]
    younger = np.delete(np.arange(len(children)), eldest)
    following[children[younger - 1] + size] = children[younger]
    stops = adjacency(np.arange(len(following)), following, 2 * size)
    walk = breadth_first_order(stops, size - 1, return_predecessors=False)[1:-1]
    entering = walk < size
    return walk[entering].astype(np.int64), np.cumsum(np.where(entering, 1, -1))[entering] - 1


def _first_on_a_cycle(parents: Array) -> int:
    rows = np.arange(len(parents))
    _, component = connected_components(adjacency(rows, parents, len(rows) + 1), connection="strong")
    return int(np.argmax(component[rows] == component[parents]))


def _hierarchy_error(host: Host, node: Tree, rows: NumberedRows, number: int, found: str) -> QueryExecutionError:
    row, _ = rows.take(np.array([number]))
    (key,) = host.to_arrow(project_values(row, [quote_value(row.named(node.key))]).unordered()).arrays[0].to_pylist()
    return QueryExecutionError(f"TREE found {found} whose {node.key} is {key}")

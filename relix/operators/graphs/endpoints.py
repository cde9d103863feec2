"""The filters that keep the nodes at which a search may start or end."""

from __future__ import annotations

from relix.algebra.relations import JoinKind
from relix.algebra.scalars import In, Ref
from relix.analysis.search_endpoints import Endpoints
from relix.lowering.context import Context
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.relations.joins import build_join
from relix.lowering.relations.rows import add_filter
from relix.lowering.scalars.comparison import compare
from relix.lowering.select_builder import SelectBuilder
from relix_dialects.portable import Expr


def keep_listed(context: Context, nodes: SelectBuilder, constants: Endpoints) -> SelectBuilder:
    """The rows whose first column a σ would find equal to one of these. Nodes of different kinds can match one."""

    def predicate(rows: SelectBuilder) -> list[Expr]:
        if len(constants) == 1:
            return [compare(context, rows.values[0], "=", rows.lower(context, constants[0]), filtering=True)]
        named = rows.but(heading=unnamed_heading(len(rows.values)))
        return [named.lower(context, In(Ref((named.heading.names[0],)), constants))]

    return add_filter(context, nodes, predicate)


def keep_joined(context: Context, nodes: SelectBuilder, keys: SelectBuilder) -> SelectBuilder:
    """The rows whose first column a join would find equal to one of the keys."""

    def equal(mine: SelectBuilder, theirs: SelectBuilder, _: SelectBuilder) -> list[Expr]:
        return [compare(context, mine.values[0], "=", theirs.values[0], filtering=True)]

    return build_join(context, JoinKind.SEMI, nodes, keys, equal)

"""WHY, and the run of `provenance()`."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from relix.algebra.operators.in_engine import Provenance
from relix.algebra.relations import SetKind
from relix.analysis.schema.headings import derive_heading
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.relations.rows import with_column
from relix.lowering.relations.sets import build_compound
from relix.lowering.scalars import nested
from relix.lowering.scalars.mixed import convert
from relix.lowering.select_builder import SelectBuilder, build_select, ensure_plain
from relix.operators.host import Columns, Host
from relix.operators.numbered_rows import project_values
from relix.operators.provenance.annotated_rows import order_by_position, rewrite_in_arrow, shift_position
from relix.operators.provenance.leaves import Leaf, columns_as_text
from relix.operators.provenance.lineage import Lineage, field_values, without_repeats
from relix.operators.provenance.tracing import Tracer
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.portable import Expr
from relix_dialects.types import INT64, ListOf, Plain, StructOf, ValueType
from relix_federation.core.arrow.arrow_types import to_arrow_type


def provenance(host: Host, plan_node: PlanNode) -> SelectBuilder:
    assert isinstance(plan_node.node, Provenance)
    return Tracer(host, plan_node.node.carrier(host)).trace(plan_node.inputs[0])


def why(host: Host, plan_node: PlanNode) -> SelectBuilder:
    tracer = Tracer(host, Lineage(host))
    builder = ensure_plain(host.context, order_by_position(tracer.trace(plan_node.inputs[0])))
    builder = builder.but(values=(*builder.values[:-1], nested.map_elements(builder.values[-1], _with_row_ids)))

    def describe(found: Columns) -> Columns:
        last = len(builder.values) - 1
        arrays, types = list(found.arrays), list(found.types)
        arrays[last], types[last] = _with_rows(host, tracer.leaves, arrays[last], types[last])
        return Columns(arrays, types, found.rows)

    builder = rewrite_in_arrow(host, builder, describe)
    own = builder.heading.with_columns(builder.heading.columns[:-1])
    return with_column(
        builder.but(heading=own, values=builder.values[:-1]), derive_heading(plan_node.node, [own]), builder.values[-1]
    )


def _with_row_ids(term: Expr) -> Expr:
    coefficient, variables, truncated = field_values(term)
    ids = nested.filter_elements(without_repeats(variables, 1), sql.is_not_null)
    return nested.struct([("coefficient", coefficient), ("variables", ids), ("truncated", truncated)])


def _with_rows(host: Host, leaves: list[Leaf], polynomials: pa.Array, type_: ValueType) -> tuple[pa.Array, ValueType]:
    """Puts each base row in the place of its id. Arrow does that without taking the arrays apart."""
    term = nested.element_type(type_)
    assert isinstance(term, StructOf)
    coefficients, variables, flags = polynomials.values.flatten()
    rows, row_type = _base_rows(host, leaves, variables.values)
    result = ListOf(StructOf((term.fields[0], ("variables", ListOf(row_type)), term.fields[2])))
    fields = [coefficients, pa.ListArray.from_arrays(variables.offsets, rows), flags]
    terms = pa.StructArray.from_arrays(fields, fields=list(to_arrow_type(result.element)))
    return pa.ListArray.from_arrays(polynomials.offsets, terms), result


def _base_rows(host: Host, leaves: list[Leaf], ids: pa.Array) -> tuple[pa.Array, ValueType]:
    """The description of the row with each id. Only rows that are named are turned into text."""
    if not leaves:
        return pa.nulls(0, to_arrow_type(Plain.NULL)), Plain.NULL
    used = ids.unique()
    wanted = host.store(host.from_arrow(unnamed_heading(1), Columns([used], [INT64], len(used))))
    sides = [_describe_rows(host, leaf, wanted.read()) for leaf in leaves]
    found = host.to_arrow(build_compound(host.context, SetKind.UNION_ALL, sides, unnamed_heading(2)))
    return found.arrays[1].take(pc.index_in(ids, found.arrays[0])), found.types[1]


def _describe_rows(host: Host, leaf: Leaf, wanted: SelectBuilder) -> SelectBuilder:
    """The id and the description of each wanted row of a leaf."""
    builder, position = leaf.read()
    id_ = shift_position(position, leaf.first_id)
    listed = build_select(wanted.but(where=(sql.binary_predicate(exp.EQ, wanted.values[0], id_),)), [])
    is_wanted = sql.typed(exp.Exists(this=listed), Plain.BOOLEAN, constant=False)
    ordinal = convert(shift_position(position, 1), INT64)
    row = [("relation", sql.literal(leaf.label)), ("ordinal", ordinal), ("columns", columns_as_text(builder))]
    return project_values(builder.but(where=(is_wanted,)), [id_, nested.struct(row)])

"""Labels of logical nodes, for `relix.plan`, the IR report and `render_json()`."""

from __future__ import annotations

from collections.abc import Iterable

from relix.algebra import relations as r
from relix.algebra.desugar.shorthands import ParameterLimit
from relix.algebra.node import Node
from relix.algebra.operators import analytics as a
from relix.algebra.operators import in_engine as e
from relix.algebra.operators.aggregates import GroupingSets
from relix.algebra.operators.diffs import Diff
from relix.algebra.operators.subqueries import LateralQuery, Restored, Widened
from relix.algebra.relations import JoinKind, Rel, SetKind, TableDef, View
from relix.algebra.scalars import ScalarDef
from relix.algebra.symbols import InlineTable, Symbol, SystemTable
from relix.syntax.render.in_engine import constraint_pieces, in_engine_clause, keyword_of, optimize_options, stop_text
from relix.syntax.render.relations import JOINS_BY_NAME, limit_text
from relix.syntax.render.renderer import CANONICAL_STYLE, render, render_pieces
from relix.syntax.render.scalars import names_text, per_clause
from relix.syntax.render.templates import fill_template

# By the kind of a join or set operation, else by the node's class. The others go by their class's name.
_OPS: dict[object, str] = {
    r.Name: "Relation",
    r.TableCall: "RelationFunction",
    r.Truth: "TruthRelation",
    r.Select: "Selection",
    r.Project: "Projection",
    r.Aggregate: "Aggregation",
    GroupingSets: "Aggregation",
    a.TiedLimit: "Limit",
    ParameterLimit: "Limit",
    r.ForAll: "Universal",
    r.Compose: "Composition",
    r.Divide: "Division",
    r.Lateral: "LateralJoin",
    LateralQuery: "LateralJoin",
    e.Fix: "Fixpoint",
    e.Recur: "RecursiveRef",
    a.Top: "TopK",
    a.Rolling: "Window",
    JoinKind.PRODUCT: "Product",
    JoinKind.INNER: "ThetaJoin",
    JoinKind.LEFT_OUTER: "LeftOuterJoin",
    JoinKind.RIGHT_OUTER: "RightOuterJoin",
    JoinKind.FULL_OUTER: "FullOuterJoin",
    JoinKind.SEMI: "SemiJoin",
    JoinKind.ANTI: "AntiJoin",
    JoinKind.UNIVERSAL_SEMI: "PairwiseUniversal",
    SetKind.UNION: "Union",
    SetKind.UNION_ALL: "UnionAll",
    SetKind.OUTER_UNION: "OuterUnion",
    SetKind.INTERSECT: "Intersection",
    SetKind.DIFFERENCE: "Difference",
    SetKind.SYMMETRIC_DIFFERENCE: "SymmetricDifference",
}

_KINDS: dict[type, str] = {InlineTable: "INL", View: "QR", SystemTable: "SYS", ScalarDef: "FN", TableDef: "TVF"}


def _operator(relation: Rel) -> object:
    return relation.kind if isinstance(relation, r.Join | r.SetOperation) else type(relation)


def op_of(relation: Rel) -> str:
    return _OPS.get(_operator(relation), type(relation).__name__)


def kind_of(symbol: Symbol | None) -> str:
    return "?" if symbol is None else _KINDS.get(type(symbol), "SRC")


def relation_name(name: r.Name) -> str:
    """A relation's name as declared, or else as written."""
    return name.symbol.name if name.symbol else ".".join(name.parts)


def written_inputs(relation: Rel) -> tuple[Rel, ...]:
    """A node's inputs as the text has them, where a chain of unions is nested pairs."""
    if isinstance(relation, r.SetOperation) and len(relation.operands) > 2:
        return r.SetOperation(relation.kind, relation.operands[:-1]), relation.operands[-1]
    return relation.inputs


def label_of(relation: Rel) -> str:
    match relation:
        case r.Name(symbol=symbol):
            return f"{relation_name(relation)} [{kind_of(symbol)}]"
        case r.TableCall():
            return render(relation)
        case r.Truth():
            return f"{render(relation)} [LIT]"
        case r.Lateral(outer=outer) | LateralQuery(outer=outer):
            return f"{'OUTER ' * outer}LATERAL {lateral_text(relation)}"
        case Widened() | Restored():
            return "a subquery"
        case r.Join(kind=kind, condition=condition):
            return f"{kind.value} {render(condition)}" if condition else kind.value
        case a.AsOfJoin(condition=condition):
            return f"ASOF {render(condition)}"
        case a.IntervalJoin():
            ls, le, rs, re = map(render, relation.children[2:])
            return f"IJOIN {relation.relation} ({ls}, {le} ; {rs}, {re})"
        case Diff(keys=keys):
            return f"DIFF BY ({names_text(keys)})"
        case r.Binary():
            return JOINS_BY_NAME[type(relation)]
        case r.SetOperation(kind):
            return kind.value
        case e.Recur(name):
            return name
        case e.InEngine() if not relation.syntax:
            return _in_engine_label(relation)
    return _unary_label(relation)


def lateral_text(lateral: r.Lateral | LateralQuery) -> str:
    """The text of a LATERAL's call or subquery."""
    if isinstance(lateral, LateralQuery):
        return render(lateral.body)
    return render(r.TableCall(lateral.parts, lateral.arguments)) if lateral.parts else "(subquery)"


def _in_engine_label(relation: e.InEngine) -> str:
    match relation:
        case e.Fix(name) | e.FixAll(name):
            return f"{keyword_of(relation)} {name}"
        case e.Iterate(name, stop=stop):
            return f"ITERATE {name} {stop_text(stop)}"
        case e.Closure():
            return f"{keyword_of(relation)} {relation.a}{'↔' if relation.undirected else '→'}{relation.b}"
        case e.Optimize(allocation=share, per=keys):
            allocates = f"ALLOCATE [{render(share.low)},{render(share.high)}] →{share.name} " if share else ""
            goal = f"{'max' if relation.maximize else 'min'} SUM({render(relation.objective)})"
            bounds = ", ".join(render_pieces(constraint_pieces(c, c.operator)) for c in relation.constraints)
            groups = f" [{', '.join(keys)}]" if keys else ""
            return f"OPTIMIZE {allocates}{goal} s.t. {bounds}{groups}{optimize_options(relation)}"
    return render_pieces(in_engine_clause(relation, CANONICAL_STYLE))


def _unary_label(relation: Rel) -> str:
    match relation:
        case r.Select(where=where):
            return f"σ {render(where)}"
        case r.Project(items=items):
            return f"π {_items(items)}"
        case r.Distinct():
            return "δ"
        case r.Rename(name=name, columns=columns, pairs=pairs):
            inside = ", ".join([f"{old}→{new}" for old, new in pairs] or columns)
            return f"ρ {name or ''}" + (f"({inside})" if inside else "")
        case r.Grouped(keys=keys, aggregates=aggregates):
            return " ".join(filter(None, ["γ", f"[{_items(keys)}]" if keys else "", _items(aggregates)]))
        case r.Sort(keys=order):
            return f"τ {_order(order)}"
        case r.Limit(count=count, offset=offset):
            return f"OFFSET {offset}" if count == r.EVERY_ROW else f"λ {limit_text(count, offset, ',')}"
        case ParameterLimit(count=count, offset=offset):
            return f"λ {render(offset)},{render(count)}"
        case a.TiedLimit(count=count, offset=offset, order=order):
            return f"λ {limit_text(count, offset, ',')} WITH TIES {_order(order)}"
        case a.Top(count=count, offset=offset, order=order, with_ties=ties):
            return f"TOP {limit_text(count, offset)} {'WITH TIES ' * ties}{_order(order)}{per_clause(relation.per)}"
        case r.Unnest(column=column, outer=outer, ordinality=ordinality):
            return f"μ {column}{' OUTER' * outer}" + (f" WITH ORDINALITY {ordinality}" if ordinality else "")
        case r.ForAll(keys=names, where=where):
            return f"∀ {names_text(names)}{' ' * bool(names)}: {render(where)}"
    return render_pieces(fill_template(relation, _order))


def _items(items: Iterable[Node]) -> str:
    def text(item: Node) -> str:
        if not isinstance(item, r.Item | r.AggregateItem) or not item.alias:
            return render(item)
        return f"{render(item.replace(alias=None))}→{item.alias}"

    return ", ".join(map(text, items))


def _order(keys: Iterable[r.SortKey]) -> str:
    return ", ".join(render(r.SortKey(k.value)) + "↑↓"[k.descending] + " NULLS FIRST" * k.nulls_first for k in keys)

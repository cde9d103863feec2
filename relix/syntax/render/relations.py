"""The text of relational operators."""

from __future__ import annotations

from relix.algebra import relations as r
from relix.algebra.desugar.forms import UsingJoin
from relix.algebra.desugar.shorthands import ComputingAggregate, ParameterLimit
from relix.algebra.node import postorder
from relix.algebra.operators import analytics as a
from relix.algebra.operators.diffs import Diff
from relix.algebra.operators.in_engine import InEngine, Loop, Recur
from relix.algebra.operators.subqueries import LateralQuery
from relix.algebra.relations import Rel
from relix.algebra.scalars import Argument, Call, Ref, number_of
from relix.syntax.render.in_engine import in_engine_clause, loop_pieces
from relix.syntax.render.scalars import (
    Piece,
    Style,
    alias_text,
    as_value,
    join_pieces,
    name_text,
    names_text,
    nest_left,
    parenthesise,
    path_text,
    per_clause,
)
from relix.syntax.render.templates import fill_template

JOINS_BY_NAME: dict[type, str] = {r.NaturalJoin: "⋈", r.Divide: "÷", r.Compose: "∘"}

_SETS, _INTERSECTION, _JOINS, _ATOM = range(4)


def relation_pieces(relation: Rel, style: Style) -> Piece:
    match relation:
        case r.Name(parts):
            return path_text(parts)
        case r.TableCall(parts, arguments):
            given: list[Piece] = list(map(as_value, arguments))
            for place, passed in zip(relation.places, relation.relations, strict=True):
                given.insert(place, passed)
            return [path_text(parts), "(", join_pieces(given), ")"]
        case r.Truth(holds):
            return "UNIT" if holds else "EMPTY"
        case r.Lateral(source, parts, arguments, _, outer):
            return [_operand(source, _JOINS, style), " OUTER" * outer, " LATERAL ", r.TableCall(parts, arguments)]
        case LateralQuery(source, body, outer):
            return [_operand(source, _JOINS, style), " OUTER" * outer, " LATERAL ", body]
        case Recur(name):
            return name_text(name)
        case Loop():
            return loop_pieces(relation)
        case r.SetOperation():
            return _set_operation(relation, style)
        case Diff(old, new, keys):
            return [_operand(old, _SETS, style), f" DIFF BY ({names_text(keys)}) ", _operand(new, _INTERSECTION, style)]
        case r.Binary(left, right):
            return [_operand(left, _JOINS, style), " ", _join(relation, style), " ", _operand(right, _ATOM, style)]
        case a.TiedLimit(source, count, offset, order):
            return [f"{style('λ')} {limit_text(count, offset)} WITH TIES ", parenthesise(r.Sort(source, order))]
    assert isinstance(relation, r.Unary), relation
    return [_prefix(relation, style), " (", relation.input, ")"]


def _precedence(relation: Rel) -> int:
    if isinstance(relation, r.SetOperation):
        return _INTERSECTION if relation.kind is r.SetKind.INTERSECT else _SETS
    if isinstance(relation, Diff):
        return _SETS
    return _JOINS if isinstance(relation, r.Binary | r.Lateral | LateralQuery) else _ATOM


def _operand(relation: Rel, level: int, style: Style) -> Piece:
    return parenthesise(relation, not style.lean or _precedence(relation) < level)


def _set_operation(operation: r.SetOperation, style: Style) -> Piece:
    operator, (first, *rest) = f" {style(operation.kind.value)} ", operation.operands
    alike = [each for each in operation.operands if isinstance(each, r.SetOperation) and each.kind is operation.kind]
    # A union keeps its first operand whole if that comes again. Brackets round the first few would change which.
    repeats = any(each is first or each.operands == operation.operands[: len(each.operands)] for each in alike)
    if not style.lean and not (repeats and len(rest) > 1):
        return nest_left([first, *rest], operator)
    level = _precedence(operation)
    chains = operation.kind in (r.SetKind.UNION, r.SetKind.UNION_ALL)
    opening = _operand(first, level + (chains and first in alike), style)
    return join_pieces([opening, *(_operand(each, level + 1, style) for each in rest)], operator)


def _join(join: r.Binary, style: Style) -> Piece:
    match join:
        case r.Join(kind=kind, condition=condition):
            return [style(kind.value), [" ", condition] if condition else ""]
        case UsingJoin(kind=kind, columns=columns):
            return f"{style('⋈' if kind is r.JoinKind.INNER else kind.value)} USING ({names_text(columns)})"
        case a.AsOfJoin(condition=condition, within=within):
            return [
                "ASOF INNER " if join.inner else "ASOF ",
                parenthesise(condition, not join.inner and any(map(_is_called_inner, postorder(condition)))),
                [" WITHIN ", as_value(within)] if within else "",
                " TIES(FIRST)" if join.ties_first else "",
            ]
        case a.IntervalJoin():
            ends = (join.left_start, join.left_end, join.right_start, join.right_end)
            return [f"IJOIN {join.relation} (", join_pieces(ends), ")"]
    return style(JOINS_BY_NAME[type(join)])


def _is_called_inner(scalar: object) -> bool:
    name = scalar.parts[0] if isinstance(scalar, Ref | Call) else scalar.name if isinstance(scalar, Argument) else ""
    return name.upper() == "INNER"


def _prefix(relation: r.Unary, style: Style) -> Piece:
    match relation:
        case InEngine() if not relation.syntax:
            return in_engine_clause(relation, style)
        case r.Select(where=where):
            return [style("σ"), " ", where]
        case r.Project(items=items):
            return [style("π"), " ", join_pieces(items)]
        case r.Rename(name=name, columns=columns, pairs=pairs):
            renamed = [f"{name_text(old)} {style('→')} {alias_text(new)}" for old, new in pairs]
            inside = ", ".join(renamed or map(alias_text, columns))
            named = f" {alias_text(name)}" if name else ""
            return style("ρ") + named + (f"{'' if name else ' '}({inside})" if inside else "")
        case r.Distinct():
            return style("δ")
        case r.Sort(keys=keys):
            return [style("τ"), " ", join_pieces(keys)]
        case r.Limit(count=count, offset=offset):
            return f"OFFSET {offset}" if count == r.EVERY_ROW else f"{style('λ')} {limit_text(count, offset)}"
        case r.Grouped(keys=keys, aggregates=aggregates):
            return [style("γ"), " ", join_pieces((*keys, *aggregates))]
        case ComputingAggregate(keys=keys, results=results):
            return [style("γ"), " ", join_pieces((*keys, *results))]
        case ParameterLimit(count=count, offset=offset):
            return [
                style("λ"),
                " ",
                [offset, ", "] if number_of(offset) != 0 else "",
                count,
                " WITH TIES" * relation.with_ties,
            ]
        case r.Unnest(column=column, ordinality=ordinality):
            numbered = f" WITH ORDINALITY {alias_text(ordinality)}" if ordinality else ""
            return f"{style('μ')} {'OUTER ' * relation.outer}{name_text(column)}{numbered}"
        case r.ForAll(keys=keys, where=where):
            return [style("∀"), " ", names_text(keys), " : " if keys else ": ", where]
        case a.Top(count=count, offset=offset, order=order):
            return [
                f"TOP {limit_text(count, offset)} ",
                "WITH TIES " * relation.with_ties,
                join_pieces(order),
                per_clause(relation.per),
            ]
    return fill_template(relation, join_pieces)


def limit_text(count: int, offset: int, separator: str = ", ") -> str:
    return f"{offset}{separator}{count}" if offset else str(count)

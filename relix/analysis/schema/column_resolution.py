"""Column resolution: finds the column that a name in an expression refers to."""

from __future__ import annotations

from dataclasses import dataclass

from relix.algebra.heading import Heading, spelling
from relix.algebra.scalars import Ref
from relix.algebra.types import ANY, StructType, Type
from relix.errors import AnalysisError, Span, a_or_an, did_you_mean
from relix.syntax.foreign_names import advise_on_constant


@dataclass(frozen=True)
class ResolvedColumn:
    """A column, then the struct fields to read from it. `position` is None for a field that an open heading lacks."""

    position: int | None
    path: tuple[str, ...]
    type: Type


def resolve(ref: Ref, heading: Heading) -> ResolvedColumn:
    parts = ref.parts
    if len(parts) == 1:
        return _resolve_path(ref, heading, position_of(parts[0], heading, ref.span), ())
    for split in range(len(parts) - 1, 0, -1):
        qualifier = ".".join(parts[:split])
        positions = heading.positions_from(qualifier, parts[split])
        if heading.open:
            # Documents may spell one field in several ways; the exact spelling comes first.
            spelled = [p for p in positions if heading.columns[p].name == parts[split]]
            if positions or qualifier.lower() in heading.open_origins:
                return _resolve_path(ref, heading, next(iter(spelled + positions), None), parts[split + 1 :])
        elif len(positions) > 1:
            hint = "give one side another name with ρ"
            raise AnalysisError(f"'{qualifier}.{parts[split]}' is ambiguous: {qualifier} is read twice", ref.span, hint)
        elif positions:
            return _resolve_path(ref, heading, positions[0], parts[split + 1 :])
    first = heading.position(parts[0])
    if first is None and heading.open:
        return ResolvedColumn(None, parts[1:], ANY)
    if first is not None and (
        heading.columns[first].type is ANY or isinstance(heading.columns[first].type, StructType)
    ):
        return _resolve_path(ref, heading, first, parts[1:])
    if not heading.has_origins:
        split = next((i for i in range(1, len(parts)) if heading.position(parts[i]) is not None), len(parts) - 1)
        return _resolve_path(ref, heading, position_of(parts[split], heading, ref.span), parts[split + 1 :])
    raise _unknown_qualified(ref, heading)


def comes_from_relation(ref: Ref, heading: Heading) -> bool:
    """Whether `ref` starts with the name of a relation, and of a column that came from there."""
    splits = ((".".join(ref.parts[:split]), ref.parts[split]) for split in range(1, len(ref.parts)))
    return any(heading.positions_from(name, column) or name.lower() in heading.open_origins for name, column in splits)


def position_of(name: str, heading: Heading, span: Span | None) -> int | None:
    """The position of a bare name. None only in an open heading."""
    position = heading.position(name)
    if position is None and not heading.open:
        raise AnalysisError(f"{_owner(heading)} has no column '{name}'", span, _suggest_column(name, heading))
    return position


def column_type_of(name: str, heading: Heading, span: Span | None) -> Type:
    position = position_of(name, heading, span)
    return ANY if position is None else heading.columns[position].type


def _resolve_path(ref: Ref, heading: Heading, position: int | None, path: tuple[str, ...]) -> ResolvedColumn:
    type_ = ANY if position is None else heading.columns[position].type
    for field in path:
        if type_ is ANY:
            break
        if not isinstance(type_, StructType):
            raise AnalysisError(f"{a_or_an(type_)} has no field '{field}'", ref.span)
        fields = {name.lower(): each for name, each in type_.fields}
        if field.lower() not in fields:
            hint = did_you_mean(field, (name for name, _ in type_.fields))
            raise AnalysisError(f"{type_} has no field '{field}'", ref.span, hint)
        type_ = fields[field.lower()]
    return ResolvedColumn(position, path, type_)


def _unknown_qualified(ref: Ref, heading: Heading) -> AnalysisError:
    qualifier, name = ".".join(ref.parts[:-1]), ref.parts[-1]
    origins = [column.origin for column in heading.columns if column.origin]
    own = [spelling(column) for relation, column in origins if relation == qualifier.lower()]
    if own:
        return AnalysisError(f"{qualifier} has no column '{name}' here", ref.span, did_you_mean(name, own))
    hint = did_you_mean(f"{qualifier}.{name}", (".".join(map(spelling, origin)) for origin in origins))
    relations = dict.fromkeys(relation for relation, _ in origins)
    hint = hint or "the columns here come from " + ", ".join(map(spelling, relations))
    return AnalysisError(f"no column here comes from '{qualifier}', so '{qualifier}.{name}' is unknown", ref.span, hint)


def _owner(heading: Heading) -> str:
    relations = {column.origin and column.origin[0] for column in heading.columns}
    only = relations.pop() if len(relations) == 1 else None
    return spelling(only) if only else "the input"


def _suggest_column(name: str, heading: Heading) -> str | None:
    names = heading.names
    listed = ", ".join(names[:8]) + (", …" if len(names) > 8 else "")
    return did_you_mean(name, names) or advise_on_constant(name) or (f"its columns are {listed}" if names else None)

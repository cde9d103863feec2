"""USING: a join on listed columns, as the operators that it stands for."""

from __future__ import annotations

from relix.algebra.desugar.forms import UsingJoin
from relix.algebra.heading import Heading
from relix.algebra.relations import Item, Join, JoinKind, Project, Rel, Rename
from relix.algebra.scalars import Compare, Ref, Scalar, conjunction
from relix.algebra.types import ANY
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.scalar_types import first_repeated
from relix.errors import AnalysisError, a_or_an, did_you_mean


def desugar_using(join: UsingJoin) -> Rel:
    """Desugars USING. One side's keys are renamed, so that no qualifier is needed, and a π then drops them."""
    left, right, span = heading_of(join.left), heading_of(join.right), join.span
    keys, theirs = _keys(join, left, right)
    taken = {name.lower() for name in (*left.names, *right.names)}
    aside = []
    for key in keys:
        name = f"{key}_key"
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        aside.append(name)
    if join.kind is JoinKind.RIGHT_OUTER:
        sides: tuple[Rel, Rel] = Rename(join.left, pairs=tuple(zip(keys, aside, strict=True)), span=span), join.right
        compared = zip(aside, keys, strict=True)
    else:
        sides = join.left, Rename(join.right, pairs=tuple(zip(theirs, aside, strict=True)), span=span)
        compared = zip(keys, aside, strict=True)
    condition = conjunction([Compare(Ref((a,)), "=", Ref((b,))) for a, b in compared])
    condition.__dict__["_stands_for_using"] = True
    joined = Join(*sides, join.kind, condition, span=span)
    if join.kind.filters:
        return joined
    items = [Item(Ref((key,))) for key in keys]
    if join.kind is JoinKind.FULL_OUTER:
        pairs = zip(keys, aside, strict=True)
        items = [Item(join.merge.replace(arguments=(Ref((key,)), Ref((other,)))), key) for key, other in pairs]
    used = {name.lower() for name in (*keys, *aside)}
    items += [Item(Ref((name,))) for name in heading_of(joined).names if name.lower() not in used]
    return Project(joined, tuple(items), span=span)


def stands_for_using(condition: Scalar) -> bool:
    """Whether a join's condition was made here, and so was not written."""
    return "_stands_for_using" in condition.__dict__


def renamed_side(join: Rel) -> Rename | None:
    """The input whose keys were renamed, if this is a join that was made here."""
    if not (isinstance(join, Join) and join.condition and stands_for_using(join.condition)):
        return None
    side = join.left if join.kind is JoinKind.RIGHT_OUTER else join.right
    return side if isinstance(side, Rename) else None


def _keys(join: UsingJoin, left: Heading, right: Heading) -> tuple[list[str], list[str]]:
    """The listed names, as each side spells them."""
    if left.open or right.open:
        message = "USING needs fixed headings, but one side is schema-on-read"
        raise AnalysisError(
            message, join.span, "choose its columns first, with π or project, or give its source a schema"
        )
    if not join.columns:
        raise AnalysisError("USING needs at least one column", join.span)
    if repeated := first_repeated(join.columns):
        raise AnalysisError(f"USING lists '{repeated}' twice", join.span)
    spelled: tuple[list[str], list[str]] = [], []
    for name in join.columns:
        types = []
        for side, heading, found in zip(("left", "right"), (left, right), spelled, strict=True):
            if (position := heading.position(name)) is None:
                message = f"the {side} side of the join has no column '{name}'"
                raise AnalysisError(message, join.span, did_you_mean(name, heading.names))
            found.append(heading.columns[position].name)
            types.append(heading.columns[position].type)
        if ANY not in types and types[0] != types[1]:
            message = f"'{name}' is {a_or_an(types[0])} on the left of the join and {a_or_an(types[1])} on the right"
            raise AnalysisError(message, join.span, "cast one of them")
    return spelled

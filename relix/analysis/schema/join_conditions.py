"""Ambiguous join conditions: refuses one that reads one side only because a shared bare name means the left column."""

from __future__ import annotations

from typing import NoReturn

from relix.algebra.heading import Heading, spelling
from relix.algebra.node import Node, postorder
from relix.algebra.relations import clause_children
from relix.algebra.scalars import Compare, Connective, Not, Predicate, Ref, Scalar
from relix.analysis.schema.column_names import concat_headings
from relix.analysis.schema.column_resolution import comes_from_relation, resolve
from relix.errors import Mistake
from relix.syntax.render.renderer import render

# Marks a predicate that was written in a join with a schema-on-read side.
_UNDECIDED = "_may_be_ambiguous"


def refuse_ambiguous_names(condition: Scalar, left: Heading, right: Heading, is_join: bool = True) -> None:
    """Checks each comparison of a join by itself. A σ over a product passes once it reads the right side at all."""
    both, everything = concat_headings(left, right), _refs(condition)
    is_one_sided = _reads_left_only(everything, left, both)
    if not (is_join or is_one_sided):
        return
    for predicate in comparisons_in(condition):
        # Where nothing else reads a schema-on-read side, it is taken to have the name.
        _check_refs(_refs(predicate), left, right, both, right_has_all=right.open and is_one_sided)
        if both.open:
            predicate.__dict__[_UNDECIDED] = True
    if is_join and is_one_sided:
        # As in `user_id = 1 ∧ id = 2`.
        _check_refs(list(dict.fromkeys(everything)), left, right, both)


def refuse_ambiguous_fields(condition: Scalar, left: Heading, right: Heading) -> None:
    """Repeats that check once the fields of schema-on-read sides are known, on the predicates that the user wrote."""
    both = concat_headings(left, right)
    for predicate in comparisons_in(condition):
        if _UNDECIDED in predicate.__dict__:
            _check_refs(_refs(predicate), left, right, both)


def refuse_missed_correlation(condition: Scalar, own: Heading, around: Heading) -> None:
    """Refuses a σ in a subquery that reads nothing of the row `around` it, though `user_id = id` seems to."""

    def is_on_both(ref: Ref) -> bool:
        return len(ref.parts) == 1 and around.position(ref.parts[0]) is not None

    for predicate in comparisons_in(condition):
        match predicate:
            # Two names that both have are a filter on another copy of the outer table.
            case Compare(Ref() as a, "=", Ref() as b) if is_on_both(a) != is_on_both(b) or (a == b and is_on_both(a)):
                ref = b if is_on_both(b) else a
                outer, inner = (_qualified(row, row.position(ref.parts[0])) for row in (around, own))
                if outer and own.position(ref.parts[0]) is not None and (outer != inner or a == b):
                    message = f"'{ref.parts[0]}' is in the row around this subquery too, but means the subquery's own"
                    hint = f"write {outer} for the outer row's"
                    own_hint = f", or {inner} for its own" if inner else ""
                    raise Mistake(
                        message, ref.span, hint + (own_hint if outer != inner else ", naming the inner with ρ")
                    )


def _qualified(row: Heading, position: int | None, path: tuple[str, ...] = ()) -> str | None:
    """The qualified name that means just this column, if it has one."""
    origin = None if position is None else row.columns[position].origin
    if origin is None or row.positions_from(*origin) != [position]:
        return None
    return render(Ref((*spelling(origin[0]).split("."), spelling(origin[1]), *path)))


def _reads_left_only(refs: list[Ref], left: Heading, both: Heading) -> bool:
    positions = (resolve(ref, both).position for ref in refs)
    return all(position is not None and position < len(left.columns) for position in positions)


def _check_refs(refs: list[Ref], left: Heading, right: Heading, both: Heading, right_has_all: bool = False) -> None:
    if len(refs) < 2 or not _reads_left_only(refs, left, both):
        return
    for ref in reversed(refs):
        name = both.names[resolve(ref, both).position or 0]
        if (right_has_all or right.position(name) is not None) and not comes_from_relation(ref, both):
            _refuse(ref, left, right, with_itself=len(set(refs)) == 1)


def comparisons_in(root: Node) -> list[Predicate]:
    """The atomic predicates of an expression or a clause, without the ∧, ∨ and ¬ that combine them."""
    parts = postorder(root, clause_children)
    return [each for each in parts if isinstance(each, Predicate) and not isinstance(each, Connective | Not)]


def _refs(root: Node) -> list[Ref]:
    """Each mention of a column, even where a built expression is used twice."""
    return [part for each in postorder(root, clause_children) for part in each.children if isinstance(part, Ref)]


def _refuse(ref: Ref, left: Heading, right: Heading, with_itself: bool) -> NoReturn:
    both = concat_headings(left, right)
    found = resolve(ref, both)
    assert found.position is not None
    name, theirs = both.names[found.position], right.position(both.names[found.position])

    if theirs is None:
        owners = sorted(map(spelling, right.open_origins))
        on_right = render(Ref((*owners[0].split("."), name, *found.path))) if owners else None
    else:
        position = len(left.columns) + theirs
        on_right = _qualified(both, position, found.path) or render(Ref((both.names[position], *found.path)))
    on_left = _qualified(both, found.position, found.path)
    message = f"'{name}' {'may be' if theirs is None else 'is'} on both sides of the join and means the left one here"
    hint = f"write {on_right or f'R.{name}'} for the right side's, or {on_left or f'L.{name}'} for the left side's"
    hint += "" if on_left and on_right else ", naming that side with ρ"
    outcome = "compares it with itself" if with_itself else "reads the left side only"
    raise Mistake(f"{message}, so this {outcome}", ref.span, hint)

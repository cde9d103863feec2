"""Schema-on-read rows, whose fields differ from one to the next.

At run time each field met is a column. `SelectBuilder.hidden` adds two things that columns cannot say:
("present", name) is whether the row has a field that some rows lack; ("origin", relation, name) is the value of
`relation.name` where a join has let another relation's field fill the gaps in that column.
"""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.heading import Heading
from relix.algebra.relations import Rename
from relix.lowering.context import Context
from relix.lowering.scalars.guards import fail_if, not_true
from relix.lowering.scalars.mixed import choose
from relix.lowering.select_builder import SelectBuilder, ensure_inlinable
from relix_dialects import portable as sql
from relix_dialects.portable import Expr, type_of


def _present(builder: SelectBuilder, name: str) -> Expr | None:
    return builder.hidden.get(("present", name.lower()))


def requalify(builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    """`builder` under a new relation name."""
    return builder.but(
        heading=heading, hidden={key: each for key, each in builder.hidden.items() if key[0] == "present"}
    )


def rename(context: Context, node: Rename, builder: SelectBuilder, heading: Heading) -> SelectBuilder:
    if not heading.open or not node.pairs:
        return requalify(builder, heading) if node.name else builder.but(heading=heading)
    builder = ensure_inlinable(context, builder)
    columns, values = [], list[Expr]()
    present: dict[str, Expr] = {}
    placed: dict[str, int] = {}
    targets = {new.lower() for _, new in node.pairs}
    for old, column, value in zip(builder.heading.names, heading.columns, builder.values, strict=True):
        name, has = column.name.lower(), _present(builder, old) or sql.literal(True)
        if name in placed and name in targets:
            # Two fields now share a name, which is only right if no row has both.
            merged = choose(context, [(has, value)], values[placed[name]])
            both = sql.all_of([has, present[name]])
            values[placed[name]] = fail_if(merged, [], both, f"ρ would give a row two fields called '{column.name}'")
            present[name] = sql.any_of([has, present[name]])
        else:
            placed[name], present[name] = len(values), has
            columns.append(column)
            values.append(value)
    hidden = {("present", name): has for name, has in present.items() if not sql.is_literal(has)}
    return builder.but(heading=heading.with_columns(columns), values=tuple(values), hidden=hidden)


def align_by_name(sides: Sequence[SelectBuilder], heading: Heading, keep_hidden: bool) -> list[SelectBuilder]:
    """Each side with the columns of `heading`, NULL where it lacks one, and the same hidden values as the others."""

    def value(side: SelectBuilder, name: str) -> Expr:
        position = side.heading.position(name)
        return sql.null() if position is None else side.values[position]

    def has(side: SelectBuilder, name: str) -> Expr:
        return _present(side, name) or sql.literal(side.heading.position(name) is not None)

    hidden: dict[tuple[str, ...], list[Expr]] = {}
    for column in heading.columns if keep_hidden else ():
        name, origin = column.name, ("origin", *(column.origin or ()))
        if any(_present(side, name) or side.heading.position(name) is None for side in sides):
            hidden["present", name.lower()] = [has(side, name) for side in sides]
        if any(origin in side.hidden for side in sides):
            hidden[origin] = [side.hidden.get(origin, value(side, name)) for side in sides]
    return [
        side.but(
            heading=heading,
            values=tuple(value(side, name) for name in heading.names),
            hidden={key: values[index] for key, values in hidden.items()},
        )
        for index, side in enumerate(sides)
    ]


def merge_fields(
    context: Context, left: SelectBuilder, right: SelectBuilder, heading: Heading
) -> tuple[list[Expr], dict[tuple[str, ...], Expr]]:
    """A pair of rows' values and hidden values. A right field only becomes `_r` where the left row has its name."""
    values = [*left.values, *right.values]
    hidden = {**{key: each for key, each in right.hidden.items() if key[0] == "origin"}, **left.hidden}
    for index, name in enumerate(right.heading.names, len(left.values)):
        has, taken = _present(right, name), _present(left, name)
        position = left.heading.position(name)
        if taken is not None and position is not None:
            mine, theirs = values[position], values[index]
            for at, value in ((position, mine), (index, theirs)):
                if origin := heading.columns[at].origin:
                    hidden.setdefault(("origin", *origin), value)
            values[position] = choose(context, [(not_true(taken), theirs)], mine)
            values[index] = sql.case(type_of(theirs), [(taken, theirs)])
            hidden["present", name.lower()] = sql.any_of([taken, has or sql.literal(True)])
            has = sql.all_of([taken, has]) if has else taken
        if has is not None:
            hidden["present", heading.names[index].lower()] = has
    return values, hidden

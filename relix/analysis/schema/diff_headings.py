"""The heading of DIFF BY, and the checks of its sides."""

from __future__ import annotations

from relix.algebra.heading import Column, Heading
from relix.algebra.operators.diffs import CHANGE, COLUMNS, NEW, OLD, Diff
from relix.algebra.types import STRING, ArrayType, StructType, common_type_or_any
from relix.analysis.schema.analytic_headings import check_keys
from relix.analysis.schema.scalar_types import check_comparable
from relix.errors import AnalysisError

_CAST_TEXT = "CAST one side in a π, or give a file a schema: without one, a CSV column that has no values is a string"


def diff_heading(diff: Diff, old: Heading, new: Heading) -> Heading:
    if old.open or new.open:
        message = f"a diff needs fixed headings, but the {OLD if old.open else NEW} side is schema-on-read"
        raise AnalysisError(message, diff.span, "choose its columns first, with π or project")
    if not diff.keys:
        raise AnalysisError("a diff needs keys", diff.span)
    _check_columns(diff, old, new)
    keys = []
    for mine, theirs in zip(check_keys(diff.keys, old, diff.span), check_keys(diff.keys, new, diff.span), strict=True):
        if mine.name.lower() in (CHANGE, COLUMNS, OLD, NEW):
            message = f"a diff has a column '{mine.name.lower()}' of its own, so a key cannot have that name"
            raise AnalysisError(message, diff.span, "rename the key on both sides with ρ")
        keys.append(Column(mine.name, common_type_or_any([mine.type, theirs.type])))
    # Both structs have the old side's names, in its order.
    rows = (StructType(tuple((name, _find(side, name).type) for name in old.names)) for side in (old, new))
    return Heading((Column(CHANGE, STRING), *keys, Column(COLUMNS, ArrayType(STRING)), *map(Column, (OLD, NEW), rows)))


def _find(heading: Heading, name: str) -> Column:
    position = heading.position(name)
    assert position is not None
    return heading.columns[position]


def _check_columns(diff: Diff, old: Heading, new: Heading) -> None:
    lone = [
        f"only the {label} side has {', '.join(map(repr, names))}"
        for label, side, other in ((OLD, old, new), (NEW, new, old))
        if (names := [name for name in side.names if other.position(name) is None])
    ]
    if lone:
        message = f"a diff matches columns by name, but {', and '.join(lone)}"
        raise AnalysisError(message, diff.span, "leave a column out with π, or rename it with ρ")
    for column in old.columns:
        other = _find(new, column.name).type
        try:
            check_comparable(column.type, "=", other, diff.span)
        except AnalysisError as error:
            hint = _CAST_TEXT if STRING in (column.type, other) else error.hint
            raise AnalysisError(f"column '{column.name}' of the diff: {error.message}", diff.span, hint) from None

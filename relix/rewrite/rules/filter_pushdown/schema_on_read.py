"""Filter pushdown at a join with a schema-on-read input, where only names can show which input a predicate reads."""

from __future__ import annotations

from relix.algebra.heading import Heading
from relix.algebra.scalars import Ref, Scalar
from relix.rewrite.column_references import refs_of, without_suffix

LEFT, RIGHT = 0, 1


def side_read(predicate: Scalar, left: Heading, right: Heading) -> int | None:
    """The input over which the predicate, as written, means the same on every row. None if in doubt."""
    sides = {_side_of(ref, left, right) for ref in refs_of(predicate)}
    return sides.pop() if len(sides) == 1 else None


def _side_of(ref: Ref, left: Heading, right: Heading) -> int | None:
    parts = ref.parts
    splits = [(".".join(parts[:end]).lower(), parts[end]) for end in range(1, len(parts))]
    owners = [
        side
        for side, heading in enumerate((left, right))
        if any(
            qualifier in heading.open_origins or heading.positions_from(qualifier, name) for qualifier, name in splits
        )
    ]
    if splits:
        heading = (left, right)[owners[0]] if len(owners) == 1 else None
        # Only a closed heading refuses a qualifier that two of its columns answer to.
        return owners[0] if heading and all(len(heading.positions_from(*each)) < 2 for each in splits) else None
    # A bare name is the left row's if that has such a field.
    if left.open:
        return None
    if left.position(parts[0]) is not None:
        return LEFT
    return RIGHT if without_suffix(parts[0]) == parts[0].lower() else None

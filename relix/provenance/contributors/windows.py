"""The rules for WINDOW, ROLLING and SESSIONIZE: a row itself, and the rows that its new column was computed from."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from relix.algebra.operators import analytics as a
from relix.algebra.operators.window_frames import Frame
from relix.algebra.relations import Rel, Sort, SortKey
from relix.algebra.scalars import Arithmetic, Compare, Literal, Ref, Scalar, conjunction
from relix.analysis.schema.headings import heading_of
from relix.provenance.columns import fresh_names, named
from relix.provenance.contributors.choices import keep_rows_apart
from relix.provenance.contributors.rows import whole_groups
from relix.provenance.contributors.steps import Step, Walker, join_back, same_in
from relix.provenance.facts import identifying_columns
from relix.provenance.selection import Key, Match, Selection, any_of, equal_keys
from relix.rewrite.column_references import refs_of

_ONE = Literal(Decimal(1))
_READS_ONE_ROW = ("LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE")


def window(walker: Walker, operator: a.Window | a.Rolling, wanted: Selection) -> Iterator[Step]:
    """The rows are numbered within their groups, and the wanted ones say which numbers they read."""
    if (
        operator.frame.unit == "PARTITION"
        if isinstance(operator, a.Rolling)
        else operator.function not in _READS_ONE_ROW
    ):
        yield from whole_groups(operator, wanted, operator.per)
        return
    source, per = keep_rows_apart(operator.input, walker.reader), operator.per
    place, first, last = named(fresh_names("place", 3, heading_of(operator), heading_of(source)))
    numbered = a.Window(source, "ROW_NUMBER", (), operator.order, per, place.parts[0])
    # A RANGE goes by the values of the keys. Anything else must break ties as the numbering did.
    by_value = isinstance(operator, a.Rolling) and operator.frame.unit == "RANGE"
    order = operator.order if by_value else (SortKey(place),)
    reads_ties = by_value and operator.function in a.FRAME_ENDS
    rows: Rel = operator.replace(input=Sort(numbered, (SortKey(place),)) if reads_ties else numbered, order=order)
    own = Key(len(per))
    places: list[Scalar]
    if isinstance(operator, a.Rolling):
        rows = a.Rolling(rows, "MIN", place, operator.frame, order, per, first.parts[0])
        rows = a.Rolling(rows, "MAX", place, operator.frame, order, per, last.parts[0])
        places = [first, last]
        reads = [conjunction([Compare(place, "≥", Key(len(per) + 1)), Compare(place, "≤", Key(len(per) + 2))])]
    else:
        if operator.function == "LAST_VALUE":
            rows = a.Rolling(rows, "MAX", place, Frame("PARTITION"), (), per, last.parts[0])
        places = _places_read(operator, place, last)
        reads = [Compare(place, "=", Key(len(per) + 1 + at)) for at in range(len(places))]
    condition = conjunction([*equal_keys(named(per)), any_of([Compare(place, "=", own), *reads])])
    read = Match(condition, wanted.of(rows), (*named(per), place, *places)).join(numbered)
    key = identifying_columns(source, walker.reader)
    yield source, same_in(key, read, key)


def _places_read(operator: a.Window, place: Ref, last: Ref) -> list[Scalar]:
    count = operator.arguments[1] if operator.arguments[1:] else _ONE
    if operator.function not in ("LAG", "LEAD"):
        return [last if operator.function == "LAST_VALUE" else count]
    # The default is evaluated on the group's first row.
    default = [_ONE for each in operator.arguments[2:] if refs_of(each)]
    return [Arithmetic(place, "-" if operator.function == "LAG" else "+", count), *default]


def sessionize(walker: Walker, operator: a.Sessionize, wanted: Selection) -> Iterator[Step]:
    session = named((*operator.per, operator.name))
    members = same_in(session, wanted.of(operator), session)
    yield join_back(walker, operator, members, 0, named((*operator.per, operator.column)))

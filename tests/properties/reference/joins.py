"""The operators of two inputs: joins and set operations."""

from dataclasses import replace
from itertools import chain, count

from tests.properties.reference.expressions import COMPARISONS
from tests.properties.reference.operators import distinct
from tests.properties.reference.tables import Row, SortKey, Table, agreed, free_name, key_of, peers, ties, unordered
from tests.properties.reference.values import ANY, RunError, UndeterminedError, equal, kind, require_order, shared_type

ALLEN = {
    "PRECEDES": lambda ls, le, rs, re: le < rs,
    "PRECEDED_BY": lambda ls, le, rs, re: re < ls,
    "MEETS": lambda ls, le, rs, re: le == rs,
    "MET_BY": lambda ls, le, rs, re: re == ls,
    "OVERLAPS": lambda ls, le, rs, re: ls < rs < le < re,
    "OVERLAPPED_BY": lambda ls, le, rs, re: rs < ls < re < le,
    "STARTS": lambda ls, le, rs, re: ls == rs and le < re,
    "STARTED_BY": lambda ls, le, rs, re: ls == rs and re < le,
    "DURING": lambda ls, le, rs, re: rs < ls and le < re,
    "CONTAINS": lambda ls, le, rs, re: ls < rs and re < le,
    "FINISHES": lambda ls, le, rs, re: le == re and rs < ls,
    "FINISHED_BY": lambda ls, le, rs, re: le == re and ls < rs,
    "EQUALS": lambda ls, le, rs, re: ls == rs and le == re,
    "INTERSECTS": lambda ls, le, rs, re: ls < re and rs < le,
}


def beside(left, right):
    """`right`, its columns named as they are in `left × right`."""
    if (left.open or right.open) and any(map(left.find, right.names)):
        raise UndeterminedError("which field becomes `_r` depends on the fields that each row has")
    names = left.names
    for name in right.names:
        names.append(free_name(name, names, chain(["_r"], (f"_r{n}" for n in count(1)))))
    return _by_position(right, names[len(left.columns) :])


def _by_position(table, names):
    return Table(
        [replace(column, name=name) for column, name in zip(table.columns, names, strict=True)],
        [Row(zip(names, map(row.get, table.names), strict=True), row.rank) for row in table.rows],
        table.open,
    )


def _joined(left, right, rows):
    nulls = dict.fromkeys(left.names + right.names)
    return Table(left.columns + right.columns, [Row(nulls | row) for row in rows], left.open or right.open)


def join(left, right, symbol="×", test=lambda row: True):
    right = beside(left, right)
    if not left.rows or not right.rows:
        # A key may be computed for a row that the join then discards.
        for row in left.rows + right.rows:
            test(row)
    holds = [[test(a | b) is True for b in right.rows] for a in left.rows]
    filters = {"⋉": any, "▷": lambda found: not any(found), "USEMI": all}
    if symbol in filters:
        return left.with_rows(unordered(a for a, found in zip(left.rows, holds, strict=True) if filters[symbol](found)))
    rows = [a | b for i, a in enumerate(left.rows) for j, b in enumerate(right.rows) if holds[i][j]]
    if symbol in ("⟕", "⟗"):
        rows += [a for i, a in enumerate(left.rows) if not any(holds[i])]
    if symbol in ("⟖", "⟗"):
        rows += [b for j, b in enumerate(right.rows) if not any(found[j] for found in holds)]
    return _joined(left, right, rows)


def natural_join(left, right, keep_common=True):
    common = {left.find(name).name: name for name in right.names if left.find(name)}
    columns = [column for column in left.columns if keep_common or column.name not in common]
    others = [column for column in right.columns if not left.find(column.name)]
    if not common or not columns + others:
        raise UndeterminedError("no common column, or no other")
    rows = [
        Row({column.name: a[column.name] for column in columns} | {column.name: b[column.name] for column in others})
        for a in left.rows
        for b in right.rows
        if all(equal(a[mine], b[theirs]) for mine, theirs in common.items())
    ]
    return Table(columns + others, rows)


def divide(left, right):
    kept = [column for column in left.columns if not right.find(column.name)]
    names, divisors = [column.name for column in kept], [left.find(name).name for name in right.names]
    present = {(key_of(row, names), key_of(row, divisors)) for row in left.rows}
    rows = [a for a in left.rows if all((key_of(a, names), key_of(b, right.names)) in present for b in right.rows)]
    return distinct(Table(kept, [Row({name: row[name] for name in names}) for row in rows]))


def set_operation(left, right, symbol):
    if not left.open:
        right = _by_position(right, left.names)
    columns = [replace(a, type=shared_type([a.type, b.type])) for a, b in zip(left.columns, right.columns, strict=True)]
    both = Table(columns, unordered(left.rows + right.rows), left.open)
    if symbol == "⊎":
        return both
    lefts, rights = ({key_of(row, left.names) for row in side.rows} for side in (left, right))
    wanted = {"∪": lefts | rights, "∩": lefts & rights, "−": lefts - rights, "∆": lefts ^ rights}[symbol]
    return distinct(both.with_rows(row for row in both.rows if key_of(row, left.names) in wanted))


def outer_union(left, right):
    right = _by_position(right, [(left.find(column.name) or column).name for column in right.columns])
    columns = [replace(c, type=shared_type([c.type, (right.find(c.name) or c).type])) for c in left.columns]
    columns += [column for column in right.columns if not left.find(column.name)]
    rows = [Row({column.name: row.get(column.name) for column in columns}) for row in left.rows + right.rows]
    return distinct(Table(columns, rows, left.open or right.open))


def lateral(left, argument, body, heading):
    """`body` gives the function's table for a value; `heading` is any table with its columns."""
    rows = []
    for row in left.rows:
        if argument(row) is None:
            raise RunError("a NULL argument")
        rows += [row | other for other in beside(left, body(argument(row))).rows]
    return _joined(left, beside(left, heading), rows)


def as_of_join(left, right, equalities, mine, symbol, theirs, inner, within, ties_first):
    right, rows = beside(left, right), []
    times = [time for time in (*map(mine, left.rows), *map(theirs, right.rows)) if time is not None]
    # A time that cannot be ordered may fail though it has no partner.
    require_order(times)
    if times and {mine.type, theirs.type} - {ANY, kind(times[0])}:
        raise RunError("times of two types")
    for a in left.rows:
        found = [b for b in right.rows if all(t(a | b) for t in equalities) and COMPARISONS[symbol](mine(a), theirs(b))]
        nearest = peers(found, [SortKey(theirs, descending=symbol in ">≥")])[0] if found else []
        if nearest and (within is None or abs(mine(a) - theirs(nearest[0])) <= within):
            rows.append(a | agreed(ties(nearest)[0 if ties_first else -1], dict))
        elif not inner:
            rows.append(a)
    return _joined(left, right, rows)


def interval_join(left, right, relation, left_ends, right_ends):
    new_names = dict(zip(right.names, beside(left, right).names, strict=True))

    def related(row):
        ends = [row.get(name) for name in left_ends] + [row.get(new_names[name]) for name in right_ends]
        require_order(ends)
        return None not in ends and ALLEN[relation](*ends)

    return join(left, right, "⨝", related)

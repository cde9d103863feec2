"""Windows, TOP, sessions, time buckets and reshaping."""

from datetime import timedelta
from decimal import Context
from fractions import Fraction
from itertools import accumulate, pairwise

from tests.properties.reference.expressions import reference
from tests.properties.reference.operators import Aggregate
from tests.properties.reference.tables import (
    Column,
    Row,
    SortKey,
    Table,
    agreed,
    expanded,
    grouped,
    in_sequence,
    key_of,
    partitions,
    peers,
    sliced,
    sorted_rows,
    ties,
    unordered,
)
from tests.properties.reference.values import (
    ANY,
    EPOCH,
    NUMBER,
    SCALARS,
    STRING,
    TIMESTAMP,
    RunError,
    display,
    instant_of,
    kind,
    measured,
    shared_type,
)

RANKINGS = ("RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST")


def extended(table, per, name, result_type, compute):
    """`compute` gives (row, value) for each row of a group."""
    rows = [Row(row | {name: measured(value)}) for group in partitions(table, per) for row, value in compute(group)]
    return Table([*table.columns, Column(name, result_type)], rows, table.open)


def window(table, function, arguments, keys, per, name):
    def by_peers(group):
        before = 0
        for number, run in enumerate(peers(group, keys), 1):
            share = Context(prec=16).divide(before, max(len(group) - 1, 1))
            reached = Context(prec=16).divide(before + len(run), len(group))
            value = {"RANK": before + 1, "DENSE_RANK": number, "PERCENT_RANK": share, "CUME_DIST": reached}[function]
            yield from ((row, Fraction(value)) for row in run)
            before += len(run)

    def by_position(group):
        rows = in_sequence(sorted_rows(group, keys))
        return zip(rows, _positional(function, arguments, rows), strict=True)

    if function in (*RANKINGS, "ROW_NUMBER", "NTILE"):
        result_type = NUMBER
    else:
        result_type = shared_type(argument.type for argument in arguments[::2])
    return extended(table, per, name, result_type, by_peers if function in RANKINGS else by_position)


def _positional(function, arguments, rows):
    size = len(rows)
    if function == "ROW_NUMBER":
        return [Fraction(position + 1) for position in range(size)]
    values = [arguments[0](row) for row in rows]
    if function == "NTILE":
        return sorted(Fraction(position % values[0] + 1) for position in range(size))
    if function in ("FIRST_VALUE", "LAST_VALUE"):
        return [values[0 if function == "FIRST_VALUE" else -1]] * size
    if function == "NTH_VALUE":
        return [dict(enumerate(values, 1)).get(arguments[1]({}))] * size
    step = (int(arguments[1]({})) if arguments[1:] else 1) * (1 if function == "LEAD" else -1)
    default = [arguments[2](row) for row in rows][0] if arguments[2:] else None  # noqa: RUF015 (any row may fail)
    return [values[position + step] if 0 <= position + step < size else default for position in range(size)]


def rolling(table, aggregate, size, keys, per, name):
    def frames(group):
        rows = in_sequence(sorted_rows(group, keys))
        return [(row, aggregate(rows[max(end - size, 0) if size else 0 : end])) for end, row in enumerate(rows, 1)]

    return extended(table, per, name, aggregate.type, frames)


def top(table, offset, size, keys, per):
    rows = [row for group in partitions(table, per) for row in sliced(sorted_rows(group, keys), offset, size)]
    return table.with_rows(unordered(rows) if per else rows)


def sessionize(table, column, gap, per, name):
    def sessions(group):
        if column.type == ANY and any(
            row[column.name] is not None and kind(row[column.name]) != NUMBER for row in group
        ):
            raise RunError("not a number")
        rows = sorted_rows(group, [SortKey(reference(column))])
        steps = pairwise(row[column.name] for row in rows)
        starts = (b is not None and instant_of(b) - instant_of(a) > gap for a, b in steps)
        return zip(rows, accumulate(starts, initial=Fraction(1)), strict=True)

    return extended(table, per, name, NUMBER, sessions)


def downsample(table, column, seconds, function, per, max_rows):
    def bucket(row):
        width = timedelta(seconds=seconds)
        return EPOCH + (row[column.name] - EPOCH) // width * width

    takes = (NUMBER,) if function in ("SUM", "AVG") else (*SCALARS, ANY)
    measures = [c for c in table.columns if c.name not in (column.name, *per) and c.type in takes]
    aggregates = {f"{function.lower()}_{c.name}": Aggregate(function, (reference(c),)) for c in measures}
    if function == "COUNT":
        aggregates = {"count": Aggregate("COUNT", ())}
    timed = [row for row in table.rows if row[column.name] is not None]
    rows = [
        Row(
            {name: group[0][name] for name in per}
            | {"bucket": bucket(group[0])}
            | {name: aggregate(group) for name, aggregate in aggregates.items()},
            group[0].rank,
        )
        for group in grouped(timed, lambda row: (key_of(row, per), bucket(row)))
    ]
    if max_rows:
        rows = sliced(sorted_rows(rows, [SortKey(lambda row: row["bucket"], descending=True)]), 0, max_rows)
    columns = [Column(name, table.find(name).type) for name in per] + [Column("bucket", TIMESTAMP)]
    return Table(columns + [Column(name, aggregate.type) for name, aggregate in aggregates.items()], unordered(rows))


def pivot(table, value, key, per):
    def cells(group):
        for same in grouped([row for row in group if row[key] is not None], lambda row: display(row[key])):
            yield display(same[0][key]), agreed(ties(same)[-1], lambda row: row[value])

    names = list(dict.fromkeys(display(row[key]) for row in table.rows if row[key] is not None))
    if {name.lower() for name in names} & {name.lower() for name in per}:
        raise RunError("a key spells a PER column")
    rows = [Row({name: group[0][name] for name in per} | dict(cells(group))) for group in partitions(table, per)]
    return Table([Column(name, table.find(name).type) for name in per] + [Column(n, ANY) for n in names], rows, True)


def unpivot(table, listed, name, value):
    kept = [column for column in table.columns if column.name not in listed]

    def split(row):
        return [{c.name: row[c.name] for c in kept} | {name: source, value: row[source]} for source in listed]

    return Table([*kept, Column(name, STRING), Column(value, ANY)], expanded(table.rows, split), table.open)

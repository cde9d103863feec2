"""Relations as lists of rows, with as much order as the language promises."""

from dataclasses import dataclass
from functools import cmp_to_key
from itertools import count, groupby

from tests.properties.reference.values import UndeterminedError, identity, require_order


@dataclass(frozen=True)
class Column:
    name: str
    type: object
    origin: tuple[str, str] | None = None


class Row(dict):
    """Values by column name. Rows come by rising `rank`, and those of one rank, or of none, in any order."""

    def __init__(self, values, rank=None):
        super().__init__(values)
        self.rank = rank


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[Row]
    open: bool = False  # schema-on-read: `columns` are just the fields that are known to occur

    @property
    def names(self):
        return [column.name for column in self.columns]

    def find(self, name):
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)

    def with_rows(self, rows):
        return Table(self.columns, list(rows), self.open)


@dataclass(frozen=True)
class SortKey:
    value: object
    descending: bool = False
    nulls_first: bool = False

    def __str__(self):
        return f"{self.value} {'DESC' if self.descending else 'ASC'}{' NULLS FIRST' * self.nulls_first}"


def key_of(row, names):
    return tuple(identity(row.get(name)) for name in names)


def grouped(rows, key):
    groups = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())


def partitions(table, names):
    return grouped(table.rows, lambda row: key_of(row, names))


def unordered(rows):
    return [Row(row) for row in rows]


def ties(rows):
    return [list(tied) for _, tied in groupby(rows, lambda row: row.rank)]


def agreed(rows, read):
    """What `read` gives for whichever of these rows is taken."""
    if len({identity(read(row)) for row in rows}) > 1:
        raise UndeterminedError("depends on an order that is not defined")
    return read(rows[0])


def in_sequence(rows, read=dict):
    """What `read` gives for each row in turn."""
    return [agreed(tied, read) for tied in ties(rows) for _ in tied]


def peers(rows, keys):
    """The rows sorted, in runs that are equal on every key."""
    keyed = [([key.value(row) for key in keys], row) for row in rows]
    for position in range(len(keys)):
        require_order(values[position] for values, _ in keyed)

    def compare(left, right):
        for key, a, b in zip(keys, left[0], right[0], strict=True):
            if (a is None) != (b is None):
                return 1 if (a is None) != key.nulls_first else -1
            if a != b:
                return 1 if (a > b) != key.descending else -1
        return 0

    return [[row for _, row in run] for _, run in groupby(sorted(keyed, key=cmp_to_key(compare)), lambda k: k[0])]


def sorted_rows(rows, keys):
    runs = (tied for run in peers(rows, keys) for tied in ties(run))
    return [Row(row, rank) for rank, tied in enumerate(runs) for row in tied]


def sliced(rows, offset, size):
    for cut in (offset, offset + size):
        if size and 0 < cut < len(rows) and rows[cut - 1].rank == rows[cut].rank:
            agreed([row for row in rows if row.rank == rows[cut].rank], dict)
    return rows[offset : offset + size]


def expanded(rows, expand):
    """Several rows for each, in order. What comes of rows that tie may be interleaved."""
    ranks, result = count(), []
    for tied in ties(rows):
        shared = None if tied[0].rank is None else next(ranks)
        in_order = len(tied) == 1 and shared is not None
        result += [Row(new, next(ranks) if in_order else shared) for row in tied for new in expand(row)]
    return result


def free_name(name, taken, suffixes):
    lowered = {other.lower() for other in taken}
    while_taken = (name + suffix for suffix in suffixes)
    return name if name.lower() not in lowered else next(new for new in while_taken if new.lower() not in lowered)

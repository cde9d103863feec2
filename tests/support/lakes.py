"""Helpers for the tests of folders, object stores and table formats."""

from collections import Counter
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq

DAYS = [date(2024, 1, day) for day in (1, 2, 3)]
SALES = pa.table(
    {
        "id": range(12),
        "amount": [10 * n for n in range(12)],
        "day": [day for day in DAYS for _ in range(4)],
        "region": ["east", "west"] * 6,
    }
)


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def bag(rows):
    """A relation's or an Arrow table's rows, whatever their order and that of the columns."""
    dicts = rows.to_pylist() if isinstance(rows, pa.Table) else [row.as_dict() for row in rows.to_list()]
    return Counter(tuple(sorted(row.items())) for row in dicts)


def pruning(relation):
    """A relation's rows, and what each scan of files says that it read."""
    result = relation.run()
    return [tuple(row) for row in result.rows], [each.description for each in result.events if each.code == "PRUNE"]


def tree(folder):
    """All that a folder holds, hidden or not."""
    return {str(each.relative_to(folder)): each.is_file() and each.read_bytes() for each in folder.rglob("*")}

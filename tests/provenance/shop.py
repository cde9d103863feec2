"""A small shop, as rows in Python and as tables, and a report on it."""

from random import Random

from tests.support.databases import execute

_random = Random(7)
COLUMNS = {
    "regions": ("rid", "region"),
    "customers": ("cid", "name", "rid", "segment"),
    "orders": ("oid", "cid", "status", "channel"),
    "items": ("oid", "line", "amount", "product"),
}
KEYS = {"regions": "rid", "customers": "cid", "orders": "oid", "items": "oid, line"}
# MariaDB's own collation takes the first two regions for one.
ROWS = {
    "regions": [(1, "North"), (2, "north"), (3, "South")],
    "customers": [(n, f"c{n}", _random.choice([1, 2, 3, None]), "retail") for n in range(1, 21)],
    "orders": [(n, _random.randint(1, 22), _random.choice(["paid", "PAID", "open"]), "web") for n in range(1, 81)],
    "items": [(n, line, _random.randint(1, 99), "tea") for n in range(1, 81) for line in range(1, n % 5 + 1)],
}
REPORT = """γ region, SUM(amount) → total (
    σ status = "paid" ({0}orders) ⋈ σ amount > 20 ({0}items) ⋈ {0}customers ⋈ {0}regions)"""


def create_tables(url):
    for table, names in COLUMNS.items():
        types = ["VARCHAR(20)" if isinstance(value, str) else "INTEGER" for value in ROWS[table][0]]
        nulls = [" NOT NULL" * (name in KEYS[table].split(", ")) for name in names]
        columns = ", ".join(map("{} {}{}".format, names, types, nulls))
        values = ", ".join(map(repr, ROWS[table])).replace("None", "NULL")
        execute(
            url, f"CREATE TABLE {table} ({columns}, PRIMARY KEY ({KEYS[table]})); INSERT INTO {table} VALUES {values}"
        )


def documents(table):
    return [dict(zip(COLUMNS[table], row, strict=True)) for row in ROWS[table]]


def rows_behind(region):
    """Each table's rows in the report's figure for a region, by plain loops."""
    joined = [
        (r, c, o, i)
        for r in ROWS["regions"]
        if r[1] == region
        for c in ROWS["customers"]
        if c[2] == r[0]
        for o in ROWS["orders"]
        if o[1] == c[0] and o[2] == "paid"
        for i in ROWS["items"]
        if i[0] == o[0] and i[2] > 20
    ]
    return {table: sorted(set(rows)) for table, rows in zip(COLUMNS, zip(*joined, strict=True), strict=True)}

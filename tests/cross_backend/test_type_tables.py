"""The tables of docs/types.md are what the code does on real servers. `--snapshot-update` writes them anew."""

import re
from pathlib import Path

from tests.cross_backend.test_copies import TYPES, Server

PAGE = Path(__file__).parents[2] / "docs" / "types.md"
BACKENDS = {"Postgres": "postgres", "MariaDB": "mariadb", "SQLite": "sqlite", "DuckDB": "duckdb"}
COMPUTED = {
    "whole numbers": "1",
    "other exact numbers": "0.5",
    "floating point": "CAST(1 AS DOUBLE)",
    "DECIMAL(9, 2)": "CAST(1 AS DECIMAL(9, 2))",
    "STRING": "'a'",
    "BINARY": "X'00'",
    "BOOLEAN": "true",
    "DATE": "DATE '2024-03-01'",
    "TIME": "TIME '09:30'",
    "TIMESTAMP": "TIMESTAMP '2024-03-01T09:30Z'",
    "TIMESTAMPTZ": "TIMESTAMPTZ '2024-03-01T09:30+02:00'",
    "DURATION": "DURATION 'PT1H'",
    "DURATION with months": "DURATION 'P1M'",
    "an array": "[1]",
    "a struct": "{a: 1}",
}


def table(header, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows))


def test_the_manual_has_each_type(db, request, tmp_path):
    read, written = {}, {}
    for name, backend in BACKENDS.items():
        server = Server(backend, request, tmp_path, backend)
        db.connection(backend, server.url)
        natives = server.fill()
        for column in db.relation(f"{backend}.original").schema().columns[1:]:
            kind = re.match(r"\w+", str(column.type))[0].upper()
            read.setdefault(kind, {}).setdefault(name, []).append(f"`{natives[column.name] or 'no type'}`")
        items = ", ".join(f"{value} → c{n}" for n, value in enumerate(COMPUTED.values()))
        relation = db.relation(f"π {items} (UNIT)")
        relation.write_table(f"{backend}.computed")
        types = dict(server.ask(TYPES[server.dialect].format("computed")))
        written[name] = [re.sub(r" utf8\w+", "", types[f"c{n}"]) for n in range(len(COMPUTED))]
    written["Arrow, Parquet"] = list(map(str, relation.to_arrow().schema.types))
    tables = [
        table(
            ["Reads as", *BACKENDS],
            ([kind, *(", ".join(of.get(b, ())) for b in BACKENDS)] for kind, of in read.items()),
        ),
        table(
            ["Computed", *written],
            ([kind, *(f"`{each[n]}`" for each in written.values())] for n, kind in enumerate(COMPUTED)),
        ),
    ]
    page = PAGE.read_text("utf-8")
    expected = re.sub(r"(?m)(^\|.*\n)+", lambda _: tables.pop(0), page)
    if request.config.getoption("--snapshot-update"):
        PAGE.write_text(page := expected, "utf-8")
    assert page == expected

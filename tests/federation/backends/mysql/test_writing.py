"""What MySQL and MariaDB would cut or alter in silence is refused."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

import relix

MOMENT = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)
# A column's type, a value that it keeps, and one that it would change.
CHANGED = [
    ("TINYTEXT", "é" * 127 + " ", "é" * 127 + "  "),
    ("TINYTEXT CHARACTER SET utf16", "a" * 126 + " ", "a" * 127 + " "),
    ("TINYTEXT CHARACTER SET latin1", "é" * 255, "é" * 255 + " "),
    ("TEXT", "é" * 32_767 + " ", "é" * 32_767 + "  "),
    ("VARCHAR(3)", "ab ", "abc "),
    ("CHAR(3)", " ab", "ab "),
    ("CHAR(0)", "", "a"),
    ("VARCHAR(3) CHARACTER SET latin1", "é", "🙂"),
    ("ENUM('small', 'large')", "large", "LARGE"),
    ("FLOAT", 6.1, 16_777_217),
    ("BIT(64)", 2**63 - 1, -1),
    ("TINYINT UNSIGNED", 255, 256),
    ("INT AUTO_INCREMENT NULL UNIQUE", 0, None),
    ("TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP", MOMENT, None),
    ("TIMESTAMP NULL", MOMENT, datetime(1970, 1, 1, tzinfo=UTC)),
]


def write(database, data, *arguments):
    return database.session.table("Given", data).write_table("d.t", *arguments)


def test_a_value_is_kept_as_it_is_or_refused(either):
    either.create(f"CREATE TABLE t ({', '.join(f'v{i} {each[0]}' for i, each in enumerate(CHANGED))})")
    row = {f"v{i}": kept for i, (_, kept, _) in enumerate(CHANGED)}
    write(either, [row], "append")
    for i, (_, kept, changed) in enumerate(CHANGED):
        with pytest.raises(relix.QueryExecutionError, match=f"column 'v{i}'"):
            write(either, {f"v{i}": [kept, changed]}, "replace")
    assert either.rows("d.t") == [tuple(row.values())]


@pytest.mark.parametrize("either", ["mariadb", pytest.param("mysql", marks=pytest.mark.soak)], indirect=True)
def test_a_cut_is_seen_in_any_statement_of_a_large_load(either):
    either.create("CREATE TABLE t (v TINYTEXT CHARACTER SET utf16, filling MEDIUMTEXT)")
    rows = {"v": ["a", "a" * 127 + " ", "b", "c"], "filling": ["x" * 400_000] * 4}
    with pytest.raises(relix.QueryExecutionError, match="column 'v' is tinytext, which cannot hold a value as it is"):
        write(either, rows, "append")
    assert write(either, {**rows, "v": list("abcd")}, "append") == 4
    assert either.rows("γ COUNT(*), SUM(Len(filling)) (d.t)") == [(4, 1_600_000)]


def test_an_upsert_changes_no_row_but_that_of_its_key(either):
    either.create("""
        CREATE TABLE t (k VARCHAR(3) PRIMARY KEY, other INT UNIQUE, at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP);
        INSERT INTO t VALUES ('a', 1, '2024-03-01 18:30')
    """)
    for row in ({"k": "A", "other": 2}, {"k": "b", "other": 1}):
        with pytest.raises(relix.QueryExecutionError, match="Duplicate entry"):
            write(either, [row], "upsert", "k")
    write(either, [{"k": "a", "other": 3, "at": MOMENT}], "upsert", "k")
    assert either.rows("d.t") == [("a", 3, MOMENT)]


def test_a_number_in_json_keeps_its_digits_or_is_refused(either):
    either.create("CREATE TABLE t (v JSON)")
    kept, long = {"a": Decimal("0.5"), "b": 2**63 - 1, "c": "1" * 30}, {"a": Decimal("0.12345678901234567890123")}
    write(either, {"v": [kept]}, "append")
    if either.server == "mysql":
        with pytest.raises(relix.QueryExecutionError, match=r"0\.12345678901234567890123 would be rounded"):
            write(either, {"v": [long]}, "replace")
    else:
        write(either, {"v": [kept := long]}, "replace")
    assert either.values("d.t") == [kept]


@pytest.mark.parametrize("either", ["mariadb", pytest.param("mysql", marks=pytest.mark.soak)], indirect=True)
def test_a_bulk_load_keeps_awkward_values_and_skips_no_row(either):
    either.create(
        "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(20), n DECIMAL(30, 12), f DOUBLE, b BOOL, at DATETIME(6))"
    )
    texts = ["", "NULL", None, "\\N", "a'b", "''", "a\\", "x,y\n", "\r\0\x1a", "🙂 ", "'"]
    rows = [
        {"id": i, "s": texts[i % len(texts)], "n": Decimal(i) / 10**12, "f": 0.1 * i, "b": i % 2 == 0, "at": MOMENT}
        for i in range(2000)
    ]
    assert write(either, rows, "append").inserted == 2000
    with pytest.raises(relix.QueryExecutionError, match="Duplicate entry '5'"):
        write(either, [*rows, rows[5]], "replace")
    assert either.rows("τ id (d.t)") == [tuple(row.values()) for row in rows]

"""The command that runs sqllogictest files, and its comparison of answers."""

import gzip
from decimal import Decimal

import pytest

from tests.sql import reference
from tests.sql.sqllogictest import run_file

FILE = """hash-threshold 8

statement ok
CREATE TABLE t(a INTEGER)

statement ok
INSERT INTO t VALUES(1), (2)

skipif mysql # not compatible
query I rowsort label-1
SELECT a / 2
  FROM t
----
0
1

onlyif mysql
query I nosort
SELECT a DIV 2 FROM t
----
0

statement ok
INSERT INTO t VALUES(3)

query I nosort
SELECT a & 1 FROM t
----

query I nosort
SELECT count(*) FROM t
----
3
"""


def test_each_query_gets_a_verdict(tmp_path):
    (tmp_path / "a.test.gz").write_bytes(gzip.compress(FILE.encode()))
    outcomes = [(each.line, each.verdict) for each in run_file(tmp_path / "a.test.gz")]
    assert outcomes == [(10, "right"), (18, "unanswered"), (26, "refused"), (30, "right")]


@pytest.mark.parametrize(
    ("ending", "rows", "agrees"),
    [
        ("", [(2, "c"), (1, "b"), (1, "a")], True),
        ("", [(1, "a"), (1, "a"), (2, "c")], False),
        ("", [(1, "a"), (1, "b")], False),
        ("", [(1, "a"), (1, "b"), (Decimal("2.0000001"), "c")], False),
        ("ORDER BY n", [(1, "b"), (1, "a"), (2, "c")], True),
        ("ORDER BY n", [(2, "c"), (1, "a"), (1, "b")], False),
        ("ORDER BY n LIMIT 1", [(1, "b")], True),
        ("ORDER BY n LIMIT 1", [(1, "c")], False),
    ],
)
def test_only_rows_that_tie_may_change_places(ending, rows, agrees):
    with reference.connect() as duck:
        sql = f"SELECT n, s FROM (VALUES (1, 'a'), (1, 'b'), (2, 'c')) t(n, s) {ending}"
        assert (reference.difference(sql, rows, duck) is None) == agrees

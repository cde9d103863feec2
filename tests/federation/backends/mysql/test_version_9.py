"""Where MySQL 9 differs from 8."""

import hashlib
from contextlib import closing
from datetime import time

import pytest

from tests.support.databases import Database
from tests.support.servers.mariadb import fresh_mariadb_database

pytestmark = pytest.mark.soak

TABLE = """CREATE TABLE t (id INT, s VARCHAR(9), at TIME(3), KEY (at));
    INSERT INTO t VALUES (1, 'a', NULL), (2, NULL, NULL), (3, NULL, '09:30')"""


@pytest.fixture(params=[{}, {"dialect": "generic"}], ids=["mysql", "generic"])
def database(request, mysql_9, tmp_path):
    with fresh_mariadb_database(mysql_9) as url, closing(Database(url, tmp_path, **request.param)) as database:
        yield database.create(TABLE)


@pytest.mark.parametrize("digest", ["md5", "sha1"])
def test_the_digests_that_it_has_dropped(database, digest):
    found = database.values(f"π {digest.upper()}(s) → h (τ id (d.t))")
    assert found == [hashlib.new(digest, b"a").hexdigest(), None, None]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("τ at (γ at, COUNT(*) → n (d.t))", [(time(9, 30), 1), (None, 2)]),
        ("τ at (δ (π at (d.t)))", [(time(9, 30),), (None,)]),
        ("τ at (π at (d.t) ∪ π at (d.t))", [(time(9, 30),), (None,)]),
        ("τ at (π at (d.t) ∩ π at (d.t))", [(time(9, 30),), (None,)]),
        ("π at (d.t) − π at (σ id = 3 (d.t))", [(None,)]),
        ("π n (τ id (WINDOW ROW_NUMBER() SORT id PER at AS n (d.t)))", [(1,), (2,), (1,)]),
        ("π n (τ id (WINDOW RANK() SORT at AS n (d.t)))", [(2,), (2,), (1,)]),
    ],
)
def test_null_times_are_one_key(database, query, expected):
    assert database.rows(query) == expected

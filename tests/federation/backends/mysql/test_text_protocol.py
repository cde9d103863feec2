"""Rows are parsed from the socket's bytes. The driver's own reading of the same query is the oracle."""

from contextlib import closing

import pytest

from tests.support.databases import execute
from tests.support.servers.mariadb import connect_mariadb, fresh_mariadb_database, running_mariadb

pytestmark = pytest.mark.slow

# The lengths at which a value's prefix grows, and at which a row takes another packet.
LENGTHS = [0, 1, 250, 251, 252, 65_535, 65_536, 2**24 - 12, 2**24 - 11, 2**24 - 10, 2**24 - 9, 2**24, 2**25 + 3]


def test_values_of_every_length_and_many_small_rows(db, mariadb):
    with running_mariadb({"max-allowed-packet": "64M"}) as server, fresh_mariadb_database(server) as url:
        rows = " UNION ALL ".join(f"SELECT REPEAT(x'fe', {n}) AS b, {i} AS i, NULL AS z" for i, n in enumerate(LENGTHS))
        execute(
            url,
            f"""CREATE VIEW long_ones AS SELECT b, i, CAST(z AS SIGNED) AS z FROM ({rows}) r;
            CREATE VIEW many AS SELECT NULLIF(seq % 7, 3) - 3e0 AS f, IF(seq % 5, CONCAT('é', seq), NULL) AS s,
                CAST(seq AS SIGNED) * -0.001 AS d, DATE '1000-01-01' + INTERVAL seq DAY AS day FROM seq_1_to_100000""",
        )
        db.connection("d", url)
        for table in ("long_ones", "many"):
            with closing(connect_mariadb(url, max_allowed_packet=2**26)) as connection, connection.cursor() as cursor:
                cursor.execute(f"SELECT * FROM {table}")
                assert db.relation(f"d.{table}").to_list() == list(cursor.fetchall())

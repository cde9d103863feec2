"""Each kind of server with the same tables, and what it says that its clients are doing.

`small` has the numbers 1 to 10 as `n`, `large` has more rows than any buffer holds, and `slow` takes hours.
"""

import threading
import time
from urllib.parse import urlsplit

from tests.support.databases import ask, execute
from tests.support.servers.mariadb import connect_mariadb

PATIENCE = 60
LARGE = 200_000


def eventually(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "it did not come to hold"
        time.sleep(0.02)


def our_threads():
    return {each for each in threading.enumerate() if each.name.startswith(("relix", "pymongo"))}


class Postgres:
    def __init__(self, url):
        self.url = url
        execute(
            url,
            f"""CREATE TABLE small AS SELECT generate_series(1, 10) AS n;
            CREATE VIEW large AS SELECT generate_series(1, {LARGE}) AS n, repeat('x', 200) AS pad;
            CREATE VIEW slow AS SELECT 1 AS n FROM pg_sleep(10000)""",
        )

    def _others(self, column, test):
        others = "datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'"
        return ask(self.url, f"SELECT {column} FROM pg_stat_activity WHERE {others} AND {test}")

    def connections(self):
        return len(self._others("pid", "true"))

    def is_slow(self):
        return bool(self._others("pid", "wait_event = 'PgSleep'"))

    def is_idle(self):
        temporary = ask(self.url, "SELECT 1 FROM pg_class WHERE relpersistence = 't'")
        return not temporary and not self._others("pid", "state <> 'idle'")

    def kill_queries(self):
        self._others("pg_terminate_backend(pid)", "true")


class MariaDB:
    def __init__(self, url):
        self.url = url
        execute(
            url,
            f"""CREATE TABLE small AS SELECT CAST(seq AS SIGNED) AS n FROM seq_1_to_10;
            CREATE VIEW large AS SELECT CAST(seq AS SIGNED) AS n, repeat('x', 200) AS pad FROM seq_1_to_{LARGE};
            CREATE VIEW slow AS SELECT sleep(10000) AS n""",
        )

    def _others(self, test):
        with connect_mariadb(self.url) as connection, connection.cursor() as cursor:
            others = "db = database() AND id <> connection_id()"
            cursor.execute(f"SELECT id FROM information_schema.processlist WHERE {others} AND {test}")
            return cursor.fetchall()

    def is_slow(self):
        return bool(self._others("state = 'User sleep'"))

    def is_idle(self):
        in_transaction = "id IN (SELECT trx_mysql_thread_id FROM information_schema.innodb_trx)"
        time.sleep(0.1)  # the server renews that table only after such a pause
        return not self._others(f"(command <> 'Sleep' OR {in_transaction})")

    def kill_queries(self):
        for (number,) in self._others("command <> 'Sleep'"):
            execute(self.url, f"KILL {number}")


class MongoDB:
    def __init__(self, uri, database):
        self.url = urlsplit(uri)._replace(path=f"/{database.name}").geturl()
        self._database = database
        database.small.insert_many({"n": n} for n in range(1, 11))

        def counting(to):
            return [{"$project": {"_id": 0, "n": {"$range": [1, to + 1]}}}, {"$unwind": "$n"}]

        large = [{"$limit": 1}, *counting(LARGE), {"$set": {"pad": "x" * 200}}]
        slow = [*counting(50_000), *counting(50_000), {"$group": {"_id": None, "n": {"$sum": "$n"}}}]
        database.create_collection("large", viewOn="small", pipeline=large)
        database.create_collection("slow", viewOn="small", pipeline=slow)

    def _operations(self):
        stages = [{"$currentOp": {"idleCursors": True}}, {"$match": {"ns": {"$regex": f"^{self._database.name}"}}}]
        return list(self._database.client.admin.aggregate(stages))

    def is_slow(self):
        return any(each["ns"].endswith(".slow") and each.get("active") for each in self._operations())

    def is_idle(self):
        return not self._operations()

    def kill_queries(self):
        for each in self._operations():
            self._database.client.admin.command("killOp", op=each["opid"])

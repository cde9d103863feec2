"""A program that forks while its session is busy: python -m tests.hosts.forking NAME=URL…

Each database has `small`, with 1 to 10 as `n`. The children end as programs do, so their finalizers run.
"""

import faulthandler
import gc
import os
import sys
import tempfile
import threading
import traceback
import warnings
from contextlib import ExitStack

import pytest

import relix

warnings.filterwarnings("ignore", ".*fork")  # Python's, of threads, and pymongo's


def fork(in_child):
    """The child leaves through every block that the parent is in."""
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0, "the child failed"
        return
    faulthandler.dump_traceback_later(300, exit=True)
    try:
        in_child()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    gc.collect()
    sys.exit()


def totals(relations):
    return {name: each.aggregate([], "SUM(n) → total").scalar() for name, each in relations.items()}


def main(urls):
    with relix.open(timeout=600) as db, ExitStack() as stack:
        web = urls.pop("web")
        db.define(f'source Web from http {{ url: "{web}", schema: {{ n: NUMBER }} }};')
        small = {name: db.connection(name, url).relation(f"{name}.small") for name, url in urls.items()}
        small |= {"web": db.relation("Web"), "memory": db.table("T", {"n": list(range(1, 11))})}
        if "postgres" in urls:
            import pymongo
            import sqlalchemy

            engine = sqlalchemy.create_engine(urls["postgres"].replace("://", "+psycopg://", 1))
            client = stack.enter_context(pymongo.MongoClient(urls["mongodb"]))
            small["engine"] = db.connection("e", engine).relation("e.small")
            small["handle"] = db.connection("h", client.get_database()).relation("h.small")
        expected = dict.fromkeys(small, 55)
        written = [name for name in urls if name != "duckdb"]  # one process at a time has that file

        def check():
            assert totals(small) == expected

        def check_and_write():
            check()
            for name in written:
                small["memory"].write_table(f"{name}.from_child")

        # While idle, with connections in every pool.
        check()
        fork(check_and_write)
        check()
        assert totals({name: db.relation(f"{name}.from_child") for name in written}) == dict.fromkeys(written, 55)

        # While other threads query.
        done, answers = threading.Event(), []

        def keep_asking():
            while not done.is_set():
                answers.append(False)
                check()
                answers[-1] = True

        thread = threading.Thread(target=keep_asking)
        thread.start()
        for _ in range(int(os.environ.get("FORKS", 2))):
            fork(check)
        done.set()
        thread.join()
        assert all(answers)

        # With streams half read.
        streams = [db.relation(f"π n ({name}.large)").stream() for name in urls if name != "mongodb"]
        for each in streams:
            next(each)
        folders = os.listdir(tempfile.gettempdir())

        def with_streams():
            check()
            with pytest.raises(relix.QueryExecutionError, match="belongs to the process"):
                list(streams[0])
            with pytest.raises(relix.QueryExecutionError, match="in use as this process was forked"):
                small["memory"].write_table("sqlite.refused")
            del streams[1:]

        fork(with_streams)
        assert os.listdir(tempfile.gettempdir()) == folders
        assert [sum(1 for _ in each) for each in streams] == [199_999] * len(streams)

        # Within a transaction, whose rows the child does not see, commit or roll back.
        for name in {"postgres", "mariadb", "sqlite"} & set(urls):
            with db.transaction(name):
                small["memory"].write_table(f"{name}.small", "append")
                fork(check)
                assert small[name].count() == 20
            assert small[name].count() == 20
            expected[name] = 110
            if name == "postgres":
                expected["engine"] = 110
    print("done")


if __name__ == "__main__":
    main(dict(each.split("=", 1) for each in sys.argv[1:]))

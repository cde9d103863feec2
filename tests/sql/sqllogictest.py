"""The sqllogictest format. DuckDB runs the statements, and each query is then asked of both it and Relix."""

import gzip
import re
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

import duckdb

import relix
from tests.sql import reference


class Outcome(NamedTuple):
    line: int
    sql: str
    verdict: str
    reason: str | None = None
    seconds: float = 0


def records(file):
    """Each statement and query, with its line. Whether DuckDB answers decides what runs, not `skipif` and `onlyif`."""
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    text, line, read = content.decode().replace("\r\n", "\n") + "\n\n", 1, 0
    for found in re.finditer(r"(?ms)^(statement ok|query)\b[^\n]*\n(.*?)\n(?:----)?\n", text):
        line, read = line + text.count("\n", read, found.start()), found.start()
        yield line, found[1] == "query", found[2]


def run_file(file, postgres=None, every=1):
    """An outcome for each query. The tables are copied again after any statement."""
    with reference.connect() as duck, ExitStack() as stack:
        db, number = None, 0
        for line, is_query, sql in records(file):
            if not is_query:
                stack.close()
                db = None
                with suppress(duckdb.Error):
                    duck.execute(sql)
            elif (number := number + 1) % every == 0:
                db = db or stack.enter_context(
                    reference.in_postgres(duck, postgres) if postgres else reference.in_memory(duck)
                )
                yield _ask(line, sql, db, duck)


def _ask(line, sql, db, duck):
    try:
        expected = duck.execute(sql).fetchall()
    except duckdb.Error:
        return Outcome(line, sql, "unanswered")
    started = time.perf_counter()
    try:
        rows = db.from_sql(sql).to_list()
    except relix.RelixError as error:
        return Outcome(line, sql, "refused", str(error))
    seconds = time.perf_counter() - started
    reason = reference.difference(sql, rows, duck, expected)
    return Outcome(line, sql, "wrong" if reason else "right", reason, seconds)

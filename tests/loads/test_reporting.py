"""A job tells what it does: counts, the log and the progress bar."""

import logging
import pickle
import threading
import time

import pytest

import relix
from relix.execution.engine import progress
from tests.support.warehouse import counts, only


def test_a_write_s_count_is_an_int_with_what_it_did(dw):
    assert counts(dw.write({"id": [1, 2], "v": [1, 1]}, "create")) == (2, 2, 0, 0)
    count = dw.write({"id": [1, 2, 3], "v": [1, 2, 3]}, "upsert", "id")
    assert counts(count) == counts(pickle.loads(pickle.dumps(count))) == (3, 1, 2, 0)
    assert (f"{count}", count + 1) == ("3", 4)
    assert counts(dw.write({"id": [9]}, "replace")) == (1, 1, 0, 3)
    assert counts(dw.db.relation("σ id < 0 (dw.t)").write_table("dw.t", "upsert", "id")) == (0, 0, 0, 0)


@only("postgres", "mariadb")
def test_the_log_tells_each_execution_write_and_native_query_and_no_secret(dw, caplog):
    caplog.set_level(logging.DEBUG, "relix")
    dw.run("CREATE TABLE t (id int)")
    dw.write({"id": [1], "v": ["a"]}, "upsert", "id", evolve=True)
    dw.db.relation("σ id = 1 (dw.t)").to_list()
    password = dw.url.partition("@")[0].rpartition(":")[2]
    dw.db.connection("wrong", dw.url.replace(password, f"{password}x"))
    with pytest.raises(relix.QueryExecutionError):
        dw.write({"id": [1]}, "append", table="wrong.t")
    info, debug = ([each.message for each in caplog.records if each.levelname == name] for name in ("INFO", "DEBUG"))
    assert info[0] == "upsert of dw.t: started"
    assert info[3].startswith("upsert of dw.t: wrote 1 row (1 inserted, 0 updated, 0 deleted); added column 'v' as")
    assert info[4] == "query[1]: reading dw.t"
    assert info[5].startswith("query[1]: gave 1 row, after")
    assert info[7].startswith("append of wrong.t: failed with")
    assert any(each.startswith("query[1]: pushed to 'dw': SELECT") for each in debug)
    assert password not in caplog.text


def wait_for_text(capsys, wanted):
    """Gives what was written to standard error until the bar had the text."""
    seen, deadline = "", time.monotonic() + 60
    while wanted not in seen and time.monotonic() < deadline:
        time.sleep(0.02)
        seen += capsys.readouterr().err
    return seen


def test_the_bar_names_long_reads_and_loops_and_leaves_no_thread(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    seen = {}

    def rows():
        yield from ((n,) for n in range(100_000))
        seen["read"] = wait_for_text(capsys, " rows")

    def step(n):
        if n == "3" and "loop" not in seen:
            seen["loop"] = wait_for_text(capsys, "round")
        return str(int(n) + 1)

    with relix.open(base_dir=tmp_path, progress=True) as db:
        db.source("Slow", {"n": "NUMBER"}, rows).count()
        db.function("Next", step, ["STRING"], "STRING")
        db.table("S", {"n": ["0"]}).iterate("R", lambda r: r.project("Next(n) → n"), relix.rounds(5)).to_list()
    assert "relix: reading Slow: " in seen["read"]
    assert "relix: Iterate: round " in seen["loop"]
    assert not [each for each in threading.enumerate() if "progress" in each.name or "tqdm" in each.name]


def test_there_is_no_bar_without_a_terminal(db, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    db.source("Slow", {"n": "NUMBER"}, lambda: [(time.sleep(0.3),)]).count()
    assert capsys.readouterr().err == ""

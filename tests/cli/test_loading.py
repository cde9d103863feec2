"""Loads from the shell, and the log that -v shows."""

import json
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest

DW = 'connection dw from database { url: "sqlite:///dw.db" };'


@pytest.fixture
def dw(tmp_path):
    with closing(sqlite3.connect(tmp_path / "dw.db")) as connection:
        yield lambda query: connection.execute(query).fetchall()


def test_a_query_is_loaded_into_a_table(relix, dw):
    load = "-i", "B=bins.csv", "-e", DW, "--into", "dw.json"
    done = relix(*load, "-e", "π aisle, 1 → n (B)")
    assert done == (0, "", "relix: wrote 2 rows (2 inserted, 0 updated, 0 deleted)\n")
    upsert = *load, "-e", "π aisle, 1 → n, load (B)", "--mode", "upsert", "--keys", "aisle,n"
    refused = relix(*upsert)
    assert (refused.code, "would add column 'load'" in refused.err) == (4, True)
    assert "(0 inserted, 2 updated, 0 deleted); added column 'load' as NUMERIC" in relix(*upsert, "--evolve").err
    assert dw("SELECT * FROM json ORDER BY 1") == [("north", 1, 9.5), ("south", 1, None)]
    assert relix(*load, "-e", "σ load > 99 (B)", "--mode", "append", "--fail-empty", "-q") == (1, "", "")


def test_a_query_is_written_to_a_file_of_the_working_directory(relix, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.chdir("out")
    for name in ("t.csv", "t.jsonl", "t.parquet"):
        done = relix("../tally.relix", "--query", "Tally", "--into", name, "--null", "-")
        assert done == (0, "", "relix: wrote 2 rows\n")
    assert (tmp_path / "out/t.csv").read_text() == "aisle,last\nnorth,9.5\nsouth,-\n"
    assert json.loads((tmp_path / "out/t.jsonl").read_text().splitlines()[0]) == {"aisle": "north", "last": 9.5}
    assert pq.read_table(tmp_path / "out/t.parquet")["aisle"].to_pylist() == ["north", "south"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--into", "t.csv"], "needs one query, but there are 2"),
        (["--mode", "append"], "need --into"),
        (["--query", "Tally", "--into", "t.csv", "--mode", "append"], "a file is always replaced"),
        (["--query", "Tally", "--into", "./t.txt"], "or a file named .csv"),
        (["--into", "t.csv", "-o", "json"], "prints nothing else"),
    ],
)
def test_what_cannot_be_meant_is_refused(relix, tmp_path, arguments, message):
    done = relix("tally.relix", *arguments)
    assert (done.code, message in done.err, (tmp_path / "t.csv").exists()) == (2, True, False)


def test_v_logs_each_query_and_vv_each_native_one(relix, dw):
    dw("CREATE TABLE t (n integer)")
    quiet, verbose, debug = (relix("-e", DW, "-e", "dw.t", *flags) for flags in ([], ["-v"], ["-vv"]))
    assert (quiet.err, verbose.out) == ("", quiet.out)
    assert ("gave 0 rows, after" in verbose.err, "SELECT" in verbose.err, "SELECT" in debug.err) == (True, False, True)
    assert relix("-e", DW, "-e", "dw.t").err == ""


def test_a_table_is_synced(relix, dw):
    sync = "-i", "B=bins.csv", "-e", DW, "--into", "dw.t", "--mode", "sync", "--keys", "aisle"
    relix(*sync, "-e", "π aisle, 1 → n (B)")
    nothing = *sync, "-e", "π aisle, 1 → n (σ load > 99 (B))", "--where", "aisle = 'south'"
    assert relix(*nothing).code == 4
    assert relix(*nothing, "--allow-delete-all").err == "relix: wrote 0 rows (0 inserted, 0 updated, 1 deleted)\n"
    assert dw("SELECT * FROM t") == [("north", 1)]


def test_diff_prints_a_summary_and_exits_with_1_if_rows_differ(relix, dw, tmp_path):
    (tmp_path / "old.csv").write_text("id,name,price\n1,a,1\n2,b,2\n3,c,3\n4,d,4\n")
    (tmp_path / "new.csv").write_text("id;price;name\n1;1.0;a\n2;2;B\n3;5;C\n5;5;e\n")
    summary = "added    1\nremoved  1\nchanged  2\n  name   2\n  price  1\n"
    assert relix("diff", "old.csv", "new.csv", "--keys", "id") == (1, summary, "")
    relix("-i", "N=new.csv", "-e", DW, "-e", "N", "--into", "dw.t")
    assert relix("diff", "dw.t", "new.csv", "-e", DW, "--keys", "id") == (0, "added    0\nremoved  0\nchanged  0\n", "")
    assert "there is no file 'nwe.csv'" in relix("diff", "old.csv", "nwe.csv", "--keys", "id").err
    (tmp_path / "empty.csv").write_text("id,name,price\n")
    assert "give a file a schema" in relix("diff", "old.csv", "empty.csv", "--keys", "id").err
    refused = relix("diff", "π id (dw.t)", "new.csv", "-e", DW, "--keys", "id")
    assert (refused.code > 1, "only the new side has 'price', 'name'" in refused.err) == (True, True)

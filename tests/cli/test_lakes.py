"""Folders and table formats as the command's inputs and targets."""

import deltalake
import pyarrow.dataset as ds
import pytest

from tests.support.lakes import SALES


@pytest.mark.parametrize(
    "arguments",
    [["S=sales"], ["S=parquet:sales/"], ["S=ledger"], ["S=delta:changed", "--options", "S=version: 0"]],
    ids=lambda arguments: arguments[0],
)
def test_a_folder_is_an_input(db, relix, arguments):
    sales = db.table("Sales", SALES)
    sales.write_parquet("sales", partition_by="day")
    for table in ("ledger", "changed"):
        sales.write_delta(table, partition_by="day")
    sales.limit(1).write_delta("changed", "replace")
    assert relix("-o", "csv", "-i", *arguments, "-e", "γ SUM(id) → s (σ Day(day) = 2 (S))").out == "s\n22\n"


def test_into_a_partitioned_folder(db, relix, tmp_path):
    db.table("Sales", SALES).write_parquet("in.parquet")
    for predicate, mode, ids in [
        ("id < 3", [], [0, 1, 2]),
        ("id = 4", ["--mode", "append"], [0, 1, 2, 4]),
        ("id = 6", ["--mode", "replace_partitions"], [1, 6]),
    ]:
        done = relix(
            "-i", "S=in.parquet", "-e", f"σ {predicate} (S)", "--into", "out", "--partition-by", "region", *mode
        )
        assert done.code == 0
        assert sorted(ds.dataset(tmp_path / "out").to_table()["id"].to_pylist()) == ids


def test_into_a_delta_table(db, relix, tmp_path):
    db.table("Sales", SALES).write_parquet("in.parquet")
    load = "-i", "S=in.parquet", "--into", "delta:ledger", "-e"
    assert relix(*load, "S", "--partition-by", "day,region") == (0, "", "relix: wrote 12 rows\n")
    assert "the table exists" in relix(*load, "S").err
    assert relix(*load, "π id, 0 → amount (σ id > 1 (S))", "--mode", "upsert", "--keys", "id").code == 0
    table = deltalake.DeltaTable(tmp_path / "ledger")
    assert (table.version(), table.metadata().partition_columns) == (1, ["day", "region"])
    assert db.read_delta("ledger").aggregate([], ["SUM(amount) → s"]).to_list() == [(10,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--into", "out.csv", "--partition-by", "day"], "writes Parquet files"),
        (["--into", "out/", "--mode", "upsert", "--keys", "id"], "a folder has no keys"),
        (["--into", "delta:out", "--evolve"], "for a connection's table"),
        (["--into", "delta:"], "needs the table's path"),
        (["--partition-by", "day"], "need --into"),
    ],
)
def test_flags_that_do_not_fit_the_target(db, relix, arguments, message):
    db.table("Sales", SALES).write_parquet("in.parquet")
    done = relix("-i", "S=in.parquet", "-e", "S", *arguments)
    assert (done.code, message in done.err) == (2, True)

"""Folders and table formats as the command's inputs."""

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

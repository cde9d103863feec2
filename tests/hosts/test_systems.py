"""What other operating systems and busy hosts bring about, as far as it can be shown here."""

import io
import os
import sys

import pytest

import relix


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Zoë \\u03c3"), ("ascii", "Zo\\xeb \\u03c3")])
def test_show_prints_in_any_encoding(db, monkeypatch, encoding, name):
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), encoding))
    db.table("T", {"name": ["Zoë σ"]}).show()
    output.seek(0)
    _, rule, row, _ = output.read().splitlines()
    assert (set(rule.strip()), row.strip()) == ({"-"}, name)


def test_partitions_that_differ_in_case_are_refused_where_the_file_system_ignores_it(db, tmp_path, monkeypatch):
    def write(cities, mode):
        table = db.table("T", {"city": cities, "n": [1] * len(cities)})
        return table.write_parquet("lake", partition_by=["city"], mode=mode)

    monkeypatch.setattr("relix_federation.files.lake_writing.folders._ignores_case", lambda draft: True)
    assert write(["oslo"], "replace") == write(["Oslo"], "replace") == write(["Oslo"], "append") == 1
    for cities, mode in ((["Rome", "rome"], "replace"), (["oslo"], "append"), (["OSLO"], "replace_partitions")):
        with pytest.raises(relix.QueryExecutionError, match="would be one folder"):
            write(cities, mode)
    assert os.listdir(tmp_path / "lake") == ["city=Oslo"]


def test_a_connection_is_reused_in_a_process_with_many_descriptors(db, postgres_db):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    held = [os.open(os.devnull, os.O_RDONLY) for _ in range(1024)]
    try:
        db.connection("d", postgres_db)
        assert [db.sql("d", "SELECT $k AS n", k=k).scalar() for k in range(3)] == [0, 1, 2]
    finally:
        for each in held:
            os.close(each)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)

"""Globs, gzip and files that are not there."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix


def test_a_path_that_exists_is_never_a_glob(folder):
    folder.write("k[1].csv", "n\n1\n")
    folder.write("k1.csv", "n\n2\n")
    folder.declare('csv("k[1].csv") { schema: { n: NUMBER } }')
    assert folder.rows() == [(1,)]


@pytest.mark.parametrize("block", ["{ schema: { n: NUMBER, s: STRING } }", "{ }"])
def test_a_glob_reads_files_in_name_order_each_in_its_own_layout(folder, block):
    folder.write("c.csv", gzip.compress(b"n,s\n3,c\n"))
    folder.write("b.csv", "Title\n\nS;N\nb;2.5\n")
    folder.write("a.csv", "n,s\n1,a\n")
    folder.write("d.csv", "")
    folder.declare(f'csv("*.csv") {block}')
    assert folder.rows() == [(1, "a"), (2.5, "b"), (3, "c")]


def test_an_inferred_heading_drops_no_column_of_a_later_file(folder):
    folder.write("a.csv", "n\n1\n")
    folder.write("b.csv", "n,s\n2,b\n")
    with pytest.raises(relix.AnalysisError, match=r"b\.csv has a column 's' that"):
        folder.declare('csv("*.csv") { }')


def test_nor_does_the_heading_of_parquet_files(folder):
    pq.write_table(pa.table({"n": [1]}), folder.path / "a.parquet")
    pq.write_table(pa.table({"N": [2], "s": ["b"]}), folder.path / "b.parquet")
    folder.declare('parquet("*.parquet")')
    assert folder.rows() == [(1, None), (2, "b")]
    folder.declare('parquet("*.parquet") { schema: { n: NUMBER } }')
    assert folder.rows() == [(1,), (2,)]


def test_a_glob_names_the_file_with_the_bad_value(folder):
    folder.write("a.csv", "n\n1\n")
    folder.write("b.csv", "n\n2\nx\n")
    folder.declare('csv("*.csv") { schema: { n: NUMBER } }')
    assert "b.csv, line 3, column n" in folder.error()


def test_a_folder_name_is_neither_a_pattern_nor_a_partition(folder):
    (folder.path / "n=7 [old]").mkdir()
    folder.write("n=7 [old]/it's.json", '{"n": 1}')
    folder.declare('json("n=7 [old]/*.json")')
    assert folder.rows() == [(1,)]


def test_gzip_is_known_by_content(folder):
    folder.write("1.gz", '{"n": 1}')
    folder.write("2.json", gzip.compress(b'[{"n": 2}]'))
    folder.declare('json("[12].*")')
    assert folder.rows() == [(1,), (2,)]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
@pytest.mark.parametrize(("path", "message"), [("no", "does not exist"), ("*.no", "no file matches"), (".", "folder")])
def test_a_missing_file_fails_the_run(folder, kind, path, message):
    folder.declare(f'{kind}("{path}") {{ schema: {{ n: NUMBER }} }}')
    assert message in folder.error()

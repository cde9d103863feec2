"""Files that are damaged, cut short or empty, and columns that a glob would lose."""

import bz2
import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix

pytestmark = pytest.mark.slow


NUMBERS = range(1000, 31_000)
GZIPPED = {
    'source T from csv("t.gz") { schema: { n: NUMBER } };': "n\n" + "".join(f"{n}\n" for n in NUMBERS),
    'source T from json("t.gz");': "".join(f'{{"n": {n}}}\n' for n in NUMBERS[:50]),
    'connection c from log { path: "t.gz", format: "%b", onError: "skip" }; T := { c.t.gz };': "1000\n" * 30_000,
    'connection c from gedcom { path: "t.gz" }; T := { c.individuals };': "0 @1000@ INDI\n",
}
DAMAGE = {
    "value": lambda packed: packed.replace(b"1000", b"9000", 1),
    "checksum": lambda packed: packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:],
    "start": lambda packed: b"x" + packed[1:],
    "no length": lambda packed: packed[:-4],
    "half": lambda packed: packed[: len(packed) // 2],
    "nothing": lambda packed: b"",
}


@pytest.mark.parametrize("declaration", GZIPPED, ids=["csv", "json", "log", "gedcom"])
def test_a_damaged_gzip_gives_no_row(folder, declaration):
    packed = gzip.compress(GZIPPED[declaration].encode(), compresslevel=0)
    folder.write("t.gz", packed)
    folder.session.define(declaration)
    assert str(folder.rows("λ 1 (T)")[0][0]) == "1000"
    for damage in DAMAGE.values():
        folder.write("t.gz", damage(packed))
        assert "t.gz cannot be read: it is damaged or cut short" in folder.error("λ 1 (T)")
        with pytest.raises(relix.QueryExecutionError, match="checksum"):
            next(iter(folder.session.relation("T").stream()))


CODECS = {"zst": lambda content: pa.compress(content, "zstd", asbytes=True), "bz2": bz2.compress}


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize("declaration", GZIPPED, ids=["csv", "json", "log", "gedcom"])
def test_zstd_and_bzip2_are_read_whole_or_not_at_all(folder, declaration, suffix):
    content, name = GZIPPED[declaration].encode(), f"t.{suffix}"
    folder.write(name, content)
    folder.session.define(declaration.replace("t.gz", name))
    plain = folder.rows()
    packed = CODECS[suffix](content[:9]) + CODECS[suffix](content[9:])
    folder.write(name, packed)
    assert folder.rows() == plain
    for damaged in (packed[:-3], b"x" + packed[1:], b""):
        folder.write(name, damaged)
        assert f"{name} cannot be read: it is damaged or cut short" in folder.error("λ 1 (T)")


def test_one_gzip_member_after_another(folder):
    assert folder.csv(gzip.compress(b"n\n1\n") + gzip.compress(b"2\n")).rows() == [(1,), (2,)]


@pytest.mark.parametrize("dictionary", [False, True])
def test_a_parquet_page_that_fails_its_checksum(folder, dictionary):
    table = pa.table({"k": [1, 2, 3], "n": ["low", "middle", "top"]})
    options = {"compression": "none", "use_dictionary": dictionary, "write_statistics": False}
    pq.write_table(table, folder.path / "t.parquet", write_page_checksum=True, **options)
    folder.declare('parquet("t.parquet")')
    assert folder.rows("π n (T)") == [("low",), ("middle",), ("top",)]
    folder.write("t.parquet", (folder.path / "t.parquet").read_bytes().replace(b"middle", b"muddle"))
    assert "t.parquet: the column n is damaged" in folder.error("λ 2 (T)")
    assert folder.rows("π k (T)") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("content", ["", " \r\n", "\ufeff", gzip.compress(b"")], ids=range(4))
@pytest.mark.parametrize("fields", ["", "schema: { n: NUMBER }", 'records: "rows"'])
def test_an_empty_json_file(folder, content, fields):
    assert "t.json, line 1: the file is empty" in folder.json(content, fields).error()


def test_empty_json_lines_are_no_rows(folder):
    folder.write("t.jsonl", "")
    folder.declare('json("t.jsonl") { schema: { n: NUMBER } }')
    assert folder.rows() == []


@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: [value], lambda value: {"inner": [[value]]}])
def test_a_later_parquet_file_loses_no_field_of_a_struct(folder, wrap):
    pq.write_table(pa.table({"s": [wrap({"a": 1})]}), folder.path / "a.parquet")
    pq.write_table(pa.table({"s": [wrap({"a": 2, "b": 3})]}), folder.path / "b.parquet")
    folder.declare('parquet("*.parquet")')
    assert folder.rows() == [(wrap({"a": 1, "b": None}),), (wrap({"a": 2, "b": 3}),)]


def test_a_schema_reads_the_fields_of_both(folder):
    pq.write_table(pa.table({"s": [{"a": 1}]}), folder.path / "a.parquet")
    pq.write_table(pa.table({"s": [{"a": 2, "b": "x"}]}), folder.path / "b.parquet")
    folder.declare('parquet("*.parquet") { schema: { s: { a: NUMBER, b: STRING } } }')
    assert folder.rows() == [({"a": 1, "b": None},), ({"a": 2, "b": "x"},)]

"""Object stores, against an S3 server on loopback."""

import gzip
import io
import logging
import socket
import threading
import traceback

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import FileSelector

import relix
from relix import col
from tests.support.lakes import DAYS, SALES, bag, pruning
from tests.support.servers.s3 import ACCESS_KEY, SECRET_KEY

BY_DAY = ds.partitioning(SALES.select(["day"]).schema, flavor="hive")
SCHEMA = {"id": "NUMBER", "amount": "NUMBER", "region": "STRING", "day": "DATE"}


def put(s3, path, content):
    with s3.file_system().open_output_stream(path, compression=None) as out:
        out.write(content)


def objects(s3, bucket):
    files = s3.file_system()
    found = (each.path for each in files.get_file_info(FileSelector(bucket, recursive=True)) if each.is_file)
    return {path: files.open_input_file(path).read() for path in found}


def read_with_pyarrow(s3, path):
    return ds.dataset(path, filesystem=s3.file_system(), partitioning=BY_DAY).to_table()


@pytest.fixture
def lake(s3, bucket):
    ds.write_dataset(SALES, f"{bucket}/sales", filesystem=s3.file_system(), format="parquet", partitioning=BY_DAY)
    put(s3, f"{bucket}/sales/_SUCCESS", b"")
    put(s3, f"{bucket}/sales-old/other.parquet", b"not ours")
    return f"s3://{bucket}/sales"


@pytest.mark.parametrize("rest", ["", "/", "/*/*.parquet", "/**/part-?.parquet", "/day=*"])
def test_a_folder_or_a_glob(db, lake, rest):
    assert bag(db.read_parquet(lake + rest, name="S")) == bag(SALES)


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.csv.gz", "t.json", "t.jsonl", "a b/[é]+%20.parquet"])
def test_each_format_both_ways(db, s3, bucket, tmp_path, name):
    kind = next(each for each in ("parquet", "csv", "json") if each in name)
    sales, url = db.table("Sales", SALES), f"s3://{bucket}/{name}"
    assert getattr(sales, f"write_{kind}")(url) == 12
    getattr(sales, f"write_{kind}")(local := tmp_path / name.rpartition("/")[2])
    unpack = gzip.decompress if name.endswith(".gz") else bytes
    assert {path: unpack(each) for path, each in objects(s3, bucket).items()} == {url[5:]: unpack(local.read_bytes())}
    read = getattr(db, f"read_{kind}")(url, name="T", schema={**SCHEMA, "file": "STRING"}, filename="file")
    assert bag(read) == bag(SALES.append_column("file", pa.array([url] * 12)))


def test_a_workbook_both_ways(db, s3, bucket):
    import openpyxl

    db.table("Sales", SALES).write_xlsx(f"s3://{bucket}/t.xlsx")
    assert openpyxl.load_workbook(io.BytesIO(objects(s3, bucket)[f"{bucket}/t.xlsx"])).active.max_row == 13


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["declared", "inferred"])
def test_no_request_is_made_for_a_pruned_file(db, s3, lake, schema):
    s3.requests.clear()
    sales = db.read_parquet(lake, schema=schema)
    if schema:
        sales.select("id = 1").optimized().explain()
        assert not s3.requests
    days = db.table("Days", [{"day": DAYS[1]}])
    for query in (sales.select(col("day") == DAYS[1]), sales.join(days)):
        s3.requests.clear()
        assert pruning(query.project("id")) == ([(4,), (5,), (6,), (7,)], ["reads 1 of 3 files, in 1 of 3 partitions"])
        assert {each.line.split("/")[3] for each in s3.requests if ".parquet" in each.line} == {"day=2024-01-02"}


def test_only_the_needed_columns_and_row_groups_are_fetched(db, s3, bucket):
    numbers = np.random.default_rng(1).random((4, 100_000))
    table = pa.table({"id": range(100_000), **dict(zip("abcd", numbers, strict=True))})
    pq.write_table(table, f"{bucket}/t.parquet", filesystem=s3.file_system(), row_group_size=10_000)
    size = len(objects(s3, bucket)[f"{bucket}/t.parquet"])
    read = db.read_parquet(f"s3://{bucket}/t.parquet")
    for query, answer, share in [
        (read.aggregate([], ["MAX(c) → m"]), numbers[2].max(), 0.25),
        (read.select("id = 55555").project("a"), numbers[0][55_555], 0.06),
    ]:
        s3.requests.clear()
        assert query.scalar() == answer
        assert sum(each.bytes for each in s3.requests) < share * size


def test_errors_name_the_object_and_not_its_copy(db, s3, bucket):
    put(s3, f"{bucket}/t/k=1/a.csv", b"n\n1\nx\n")
    put(s3, f"{bucket}/bad.parquet", b"PAR1 and no more")
    with pytest.raises(relix.QueryExecutionError, match=rf"s3://{bucket}/t/k=1/a\.csv, line 3, column n"):
        db.read_csv(f"s3://{bucket}/t", schema={"n": "NUMBER"}).to_list()
    for path, message in {
        f"{bucket}/bad.parquet": "bad.parquet is not a Parquet file",
        f"{bucket}/no": f"there is no file or folder at s3://{bucket}/no",
        f"{bucket}/*.no": "no file matches",
        "no-such-bucket/t": "s3://no-such-bucket/t",
    }.items():
        with pytest.raises(relix.AnalysisError, match=message):
            db.read_parquet(f"s3://{path}", name="T")


def test_a_passing_failure_is_retried(db, s3, lake):
    sales = db.read_parquet(lake)
    with s3.fault(r"GET .*\.parquet", status=503, times=2):
        assert bag(sales) == bag(SALES)


@pytest.mark.parametrize("after", range(4))
def test_a_failed_request_fails_the_query_and_shows_no_secret(s3, bucket, after, caplog):
    caplog.set_level(logging.DEBUG, "relix")
    table = pa.table({"x": np.random.default_rng(1).random(30_000)})
    pq.write_table(table, f"{bucket}/t/p.parquet", filesystem=s3.file_system(), row_group_size=10_000)
    with relix.open() as db:
        read = db.read_parquet(f"s3://{bucket}/t", storage_options=s3.options)
        with (
            s3.fault(r"GET .*(\.parquet|list-type)", status=403, after=after + 1),
            pytest.raises(
                relix.QueryExecutionError, match=f"s3://{bucket}/t.* cannot be read: .*check the cred"
            ) as raised,
        ):
            read.to_list()
        events = read.run().events
        shown = [*traceback.format_exception(raised.value), db.definitions(), db.ir(), read.explain_json(), caplog.text]
        for text in (*shown, repr(events), repr(db.statements()), repr(read), read.render_json()):
            assert SECRET_KEY not in text and ACCESS_KEY not in text


def test_a_slow_request_does_not_hold_up_a_timeout_or_a_cancel(s3, lake):
    timed_out = pytest.raises(relix.QueryExecutionError, match="time")
    with relix.open(timeout=0.5) as db, s3.fault(r"GET .*\.parquet", seconds=60), timed_out:
        db.read_parquet(lake, schema=SCHEMA).to_list()
    with relix.open() as db, s3.fault("list-type", seconds=60):
        threading.Timer(0.3, db.cancel).start()
        with pytest.raises(relix.QueryExecutionError, match="cancelled"):
            db.read_parquet(lake, schema=SCHEMA).to_list()


def test_a_store_that_is_not_there(db, s3):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        options = {**s3.options, "endpoint": f"http://127.0.0.1:{unused.getsockname()[1]}"}
        with pytest.raises(relix.RelixError, match=r"s3://bucket/t cannot be read: .*connect"):
            db.read_csv("s3://bucket/t", storage_options=options)


def test_an_object_that_changes_while_it_is_read(db, s3, bucket):
    put(s3, f"{bucket}/t.csv", b"n\n1\n")
    stream = db.read_csv(f"s3://{bucket}/t.csv").stream()
    next(iter(stream))
    put(s3, f"{bucket}/t.csv", b"n\n2\n")
    with pytest.raises(relix.QueryExecutionError, match=r"t\.csv changed while it was being read"):
        list(stream)


def test_options_by_any_librarys_names_and_from_the_sessions_variables(s3, lake, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "unused")
    delta = {name.lower(): value for name, value in s3.environment.items() if "EC2" not in name}
    fsspec = {"key": ACCESS_KEY, "secret": SECRET_KEY, "client_kwargs": {"endpoint_url": s3.endpoint}}
    with relix.open(env=s3.environment) as db:
        for options in (None, delta, fsspec):
            assert db.read_parquet(lake, storage_options=options).count() == 12
        for options, message in [({"regoin": "x"}, "did you mean 'region'"), ({"key": "k"}, "go together")]:
            with pytest.raises(relix.AnalysisError, match=message):
                db.read_parquet(lake, storage_options=options)


def test_a_declaration_renders_without_its_secrets_and_parses_back(s3, lake):
    block = ", ".join(f'{name}: "{value}"' for name, value in s3.options.items())
    script = f'source S from parquet("{lake}") {{ filename: "f", storage_options: {{ {block} }} }};'
    with relix.open() as db:
        text = db.define(script).definitions()
        for broken in (script.replace("filename", "filenam"), script.replace("} }", "} ?")):
            with pytest.raises(relix.ParseError) as raised:
                db.define(broken)
            assert SECRET_KEY not in str(raised.value) and ACCESS_KEY not in str(raised.value)
    assert f'"secret_key": "${{S_SECRET_KEY}}", "region": "us-east-1", "endpoint": "{s3.endpoint}"' in text
    with relix.open(env={"S_ACCESS_KEY": ACCESS_KEY, "S_SECRET_KEY": SECRET_KEY}) as db:
        assert db.define(text).definitions() == text
        assert db.relation("S").count() == 12


@pytest.mark.parametrize("url", ["s3://key:hunter2@bucket/t", "az://box/t?sig=hunter2", "ftp://me:hunter2@host/t"])
def test_a_url_with_a_secret_is_refused_without_it(db, url):
    for attempt in (db.read_parquet, db.table("T", SALES).write_csv):
        with pytest.raises(relix.AnalysisError) as raised:
            attempt(url)
        assert "hunter2" not in str(raised.value)


def test_partitioned_writes(db, s3, bucket):
    sales, url = db.table("Sales", SALES), f"s3://{bucket}/out"
    for predicate, mode, ids in [
        ("id < 8", "replace", range(8)),
        ("id ∈ {0, 8}", "append", [0, *range(9)]),
        ("id ∈ {1, 9}", "replace_partitions", [1, 4, 5, 6, 7, 9]),
        ("id = 2", "replace", [2]),
    ]:
        sales.select(predicate).write_parquet(url, partition_by="day", mode=mode)
        assert sorted(read_with_pyarrow(s3, url[5:])["id"].to_pylist()) == list(ids)
    assert db.read_parquet(url).to_list() == [(2, 20, "east", DAYS[0])]


@pytest.mark.parametrize("mode", ["replace", "replace_partitions"])
@pytest.mark.parametrize("failing", ["PUT .*day=2024-01-03/part", r"DELETE .*part-0\.parquet"])
def test_a_failed_write_leaves_the_old_objects_whole(db, s3, bucket, lake, mode, failing):
    before = objects(s3, bucket)
    with s3.fault(failing, status=403), pytest.raises(relix.QueryExecutionError, match="cannot be written") as raised:
        db.table("Sales", SALES).write_parquet(lake, partition_by="day", mode=mode)
    assert objects(s3, bucket) == before
    assert SECRET_KEY not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("failing", ["POST .*uploads", "partNumber=1", "partNumber=2", "POST .*uploadId"])
def test_an_upload_that_breaks_off_leaves_the_old_object(db, s3, bucket, failing):
    put(s3, f"{bucket}/t.parquet", b"old")
    large = db.table("Large", pa.table({"b": [np.random.default_rng(1).bytes(11 << 20)]}))
    with s3.fault(failing, status=403, times=1), pytest.raises(relix.QueryExecutionError, match="written"):
        large.write_parquet(f"s3://{bucket}/t.parquet")
    with pytest.raises(relix.QueryExecutionError, match="zero"):
        db.table("Sales", SALES).project("1 / id").write_csv(f"s3://{bucket}/t.parquet")
    assert objects(s3, bucket) == {f"{bucket}/t.parquet": b"old"}


def test_a_workbook_and_rejects_name_the_object(db, s3, bucket, tmp_path):
    db.table("W", [{"n": 1}, {"n": 2}]).write_xlsx(tmp_path / "b.xlsx")
    put(s3, f"{bucket}/books/year=2024/b.xlsx", (tmp_path / "b.xlsx").read_bytes())
    assert db.read_excel(f"s3://{bucket}/books").to_list() == [(1, 2024), (2, 2024)]
    put(s3, f"{bucket}/t.csv.zst", pa.compress(b"n\n1\nx\n2\n", "zstd", asbytes=True))
    assert db.read_csv(f"s3://{bucket}/t.csv.zst", rejects="bad.csv").to_list() == [(1,), (2,)]
    assert db.read_csv("bad.csv").project("file", "line").to_list() == [(f"s3://{bucket}/t.csv.zst", 3)]


def test_a_deletion_that_succeeded_and_reported_a_failure_loses_no_rows(db, s3, bucket):
    sales, url = db.table("Sales", SALES), f"s3://{bucket}/out"
    sales.write_parquet(url, partition_by="day")
    # After a deletion, pyarrow writes a marker for the folder.
    with s3.fault("PUT .*/$", status=403):
        sales.write_parquet(url, partition_by="day")
    assert bag(read_with_pyarrow(s3, url[5:])) == bag(SALES)


def test_new_objects_stay_if_an_old_one_may_be_gone(db, s3, bucket, lake):
    with (
        s3.fault(r"(DELETE|HEAD) .*part-0\.parquet", status=403),
        pytest.raises(relix.QueryExecutionError, match="all the new files are written, but some old ones remain"),
    ):
        db.table("Sales", SALES).write_parquet(lake, partition_by="day")
    assert len(read_with_pyarrow(s3, lake[5:])) == 24


def test_an_object_is_not_written_over_a_folder(db, s3, bucket, lake):
    before = objects(s3, bucket)
    with pytest.raises(relix.QueryExecutionError, match="names a folder"):
        db.table("Sales", SALES).write_parquet(lake)
    assert objects(s3, bucket) == before


def test_no_request_is_made_with_remote_files_turned_off(s3, lake):
    s3.requests.clear()
    with relix.open(env=s3.environment, remote_files=False) as db:
        sales = db.table("Sales", SALES)
        reads = (db.read_parquet, db.read_csv, db.read_json, db.read_excel, db.read_delta, db.read_iceberg)
        for read in reads:
            with pytest.raises(relix.RelixError, match="remote files are turned off"):
                read(lake, name="S").to_list()
        for write in (sales.write_parquet, sales.write_csv, sales.write_delta):
            with pytest.raises(relix.RelixError, match="remote files are turned off"):
                write(f"{lake}/new")
    assert s3.requests == []
    with relix.open(env=s3.environment, remote_files="stores") as db:
        assert db.read_parquet(lake).count() == 12

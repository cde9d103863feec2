import hashlib

import pytest

import relix
from tests.support.servers.web import Reply, serving

CONTENT = b"n\n1\n2\n"


def file_server(seen):
    return Reply(status=304) if seen.headers["If-None-Match"] == '"v1"' else Reply(CONTENT, headers={"ETag": '"v1"'})


def total(url, more="", **options):
    with relix.open(**options) as db:
        db.define(f'connection f from csv {{ url: "{url}", {more} }};')
        assert db.relation("f.any").count() == 2
        return db.relation("γ SUM(n) (f.any)").to_list()[0][0]


def test_a_file_is_fetched_once_then_revalidated_then_kept(pem):
    with serving(file_server, pem) as server:
        assert (total(f"{server.url}/n.csv"), total(f"{server.url}/n.csv")) == (3, 3)
    assert [each.headers["If-None-Match"] for each in server.seen] == [None, '"v1"']
    assert total(f"{server.url}/n.csv") == 3


def test_a_file_that_was_withdrawn_is_not_served_from_the_cache(secure):
    secure.answer = file_server
    total(secure.url)
    secure.answer = lambda _: Reply(status=404)
    with pytest.raises(relix.QueryExecutionError, match="404"):
        total(secure.url)


def test_sha256_is_checked_before_a_copy_is_kept(secure, tmp_path):
    secure.answer = file_server
    with pytest.raises(relix.QueryExecutionError, match="does not match its sha256") as caught:
        total(f"{secure.url}/n.csv?sig=hunter2", f'sha256: "{"0" * 64}"')
    assert "hunter2" not in str(caught.value)
    assert list((tmp_path / ".relix/cache/files").iterdir()) == []
    assert total(secure.url, f'sha256: "{hashlib.sha256(CONTENT).hexdigest().upper()}"') == 3


def test_bad_data_is_placed_by_its_url(secure):
    secure.answer = lambda _: b"n\n1\n2,3\n"
    with pytest.raises(relix.QueryExecutionError, match=f"{secure.url}/n.csv, line 3"):
        total(f"{secure.url}/n.csv")


def test_what_may_not_be_fetched(web, secure):
    with pytest.raises(relix.QueryExecutionError, match="must start with https"):
        total(web.url)
    with pytest.raises(relix.QueryExecutionError, match="remote files are turned off"):
        total(secure.url, remote_files=False)
    assert web.seen == secure.seen == []


def test_a_log_is_planned_without_being_fetched(secure):
    secure.answer = lambda _: b"a 200\n"
    with relix.open() as db:
        db.define(f'connection w from log {{ url: "{secure.url}/x/a.log", format: "%h %s" }};')
        assert "Scan" in db.relation("w.a.log").explain()
        assert secure.seen == []
        assert db.relation("w.a.log").to_list() == [("a", 200)]

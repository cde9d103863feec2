"""No page and no part of a response is lost unseen."""

import gzip
import zlib

import pytest

import relix
from tests.federation.http.test_downloads import CONTENT, file_server, total
from tests.federation.http.test_requests import failure, numbered, rows
from tests.support.servers.web import HANG_UP, Reply

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("headers", "target"),
    [
        (['</x?p=2>; title="a; b"; rel="next"'], "/x?p=2"),
        (['</x?p=2>; title="a, <b>; rel=\\"last\\""; rel=next'], "/x?p=2"),
        (['</x;v=1?p=2,3>; rel="next"'], "/x;v=1?p=2,3"),
        (['</x>;REL = "NEXT"'], "/x"),
        (['</x>; crossorigin; rel="next";'], "/x"),
        (['</x>; type="a=b"; title*=UTF-8\'de\'n%c3%a4chste; rel="last next"'], "/x"),
        (['</no>; rel="prev"; rel="next", </no>; title="rel=next", , </x>; rel=next'], "/x"),
        (['</no>; rel="next"; anchor="#part", </x>; rel="next"'], "/x"),
        (['</no>; rel="prev"', '</x>; rel="next"'], "/x"),
        (["<?p=2>; rel=next"], "/a/v?p=2"),
        (["<../x>; rel=next"], "/x"),
    ],
)
def test_a_link_header_in_any_of_its_forms(web, headers, target):
    first = Reply(numbered(1), headers=dict(zip(["Link", "link"], headers, strict=False)))
    web.answer = lambda _: first if len(web.seen) == 1 else numbered(2)
    assert rows(web, "pages: link", path="/a/v") == [(1,), (2,)]
    assert web.seen[1].target == target


@pytest.mark.parametrize("header", ['/x; rel="next"', '</x>; title="a; rel="next"', '</x> rel="next"'])
def test_a_malformed_link_is_not_the_end(web, header):
    web.answer = lambda _: Reply(numbered(1), headers={"Link": header})
    assert "the Link header is malformed" in failure(web, "pages: link")


@pytest.mark.parametrize(
    ("paging", "around", "headers", "advice"),
    [
        ("", {}, {"Link": "</x>; rel=next"}, "say pages: link, or take only the first rows with λ"),
        ('pages: next("$.next"),', {}, {"Link": "</x>; rel=next"}, "say pages: link"),
        ("", {"@odata.nextLink": "/x"}, {}, """say pages: next("$['@odata.nextLink']")"""),
        ("pages: link,", {"_links": {"next": {"href": "/x"}}}, {}, 'say pages: next("$._links.next.href")'),
        ('pages: next("$.next"),', {"paging": {"next": "/x"}}, {}, 'say pages: next("$.paging.next")'),
        ('pages: cursor(query("c"), "$.c"),', {"nextPageToken": "a"}, {}, '"$.nextPageToken")'),
        ('pages: cursor(query("c"), "$.c"),', {"c": None, "has_more": True}, {}, "$.has_more is true"),
    ],
)
def test_a_page_that_says_there_are_more_is_not_the_last(web, paging, around, headers, advice):
    web.answer = lambda _: Reply({"rows": numbered(1), **around}, headers=headers)
    fields = f'{paging} extract: json("rows")'
    assert advice in failure(web, fields)
    assert rows(web, fields, "λ 1 (S)") == [(1,)]


def test_a_field_of_a_record_says_nothing_of_pages(web):
    web.answer = lambda _: {"next": "/x", "has_more": True}
    assert rows(web) == [("/x", True)]


LINES = b'[{"id": 1}]'


@pytest.mark.parametrize(
    ("encoding", "content"),
    [
        ("gzip", gzip.compress(LINES[:4], mtime=0) + gzip.compress(LINES[4:], mtime=0)),
        ("deflate", zlib.compress(LINES)),
        ("deflate", zlib.compress(LINES, wbits=-15)),
    ],
    ids=["members", "zlib", "raw"],
)
def test_a_compressed_response(web, encoding, content):
    web.answer = lambda _: Reply(content, headers={"Content-Encoding": encoding})
    assert rows(web) == [(1,)]


PACKED = gzip.compress(CONTENT, compresslevel=0, mtime=0)


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
@pytest.mark.parametrize("content", [PACKED[:-10], PACKED[:-1], PACKED.replace(b"\n2", b"\n3")], ids=range(3))
def test_a_damaged_download_is_neither_read_nor_kept(secure, tmp_path, content, headers):
    secure.answer = lambda _: Reply(content, headers=headers)
    with pytest.raises(relix.QueryExecutionError, match=r"damaged|cut short"):
        total(secure.url)
    assert list((tmp_path / ".relix/cache/files").iterdir()) == []


@pytest.mark.parametrize("reply", [Reply(b"n\n5\n6", headers={"Content-Length": 9}), Reply(b"n\n5\n6", 206)])
def test_a_part_of_a_newer_file_is_an_error(secure, reply):
    secure.answer = file_server
    total(secure.url)
    secure.answer = lambda _: reply
    with pytest.raises(relix.QueryExecutionError, match=r"connection failed|a part of the content"):
        total(secure.url)


def test_a_kept_copy_that_has_changed_is_fetched_again(secure, tmp_path):
    secure.answer = file_server
    total(secure.url)
    [copy] = (each for each in (tmp_path / ".relix/cache/files").iterdir() if not each.suffix)
    copy.write_bytes(b"n\n1\n9\n")
    assert total(secure.url) == 3


BY_CURSOR = 'pages: cursor(query("c"), "$.c"), extract: json("rows"), schema: { id: NUMBER }'


@pytest.mark.parametrize("last", [{}, {"rows": None, "c": None}, {"kind": "list", "nextSyncToken": "s", "total": 0}])
@pytest.mark.parametrize("paging", ['cursor(query("c"), "$.c")', 'page(query("c"))'])
def test_the_last_page_may_omit_its_empty_list(web, paging, last):
    web.answer = lambda _: {"kind": "list", "rows": numbered(1), "c": "a"} if len(web.seen) == 1 else last
    assert rows(web, f'pages: {paging}, extract: json("rows")') == [(1,)]


def test_any_page_may_omit_its_empty_list(web):
    pages = [{"rows": numbered(1), "c": "a"}, {"c": "b"}, {"rows": numbered(2)}, {"size": 0}]
    web.answer = lambda _: pages.pop(0)
    assert rows(web, BY_CURSOR) == [(1,), (2,)]
    assert rows(web, BY_CURSOR) == []


@pytest.mark.parametrize("last", [{"message": "slow down"}, {"ok": False}, {"error": "busy"}, {"items": [{}]}, [], 7])
def test_a_failure_with_status_200_is_not_an_empty_page(web, last):
    first = {"ok": True, "error": None, "rows": numbered(1), "c": "a"}
    web.answer = lambda _: first if len(web.seen) == 1 else last
    assert 'page 2: extract "rows" leads to neither' in failure(web, BY_CURSOR)


@pytest.mark.parametrize("paging", ['cursor(query("c"), "$.c")', 'next("$.url")', "link"])
def test_an_empty_page_that_points_to_itself_is_the_last(web, paging):
    def answer(seen):
        page = {"rows": [] if seen.query else numbered(1), "c": "a", "url": "?c=a"}
        return Reply(page, headers={"Link": "<?c=a>; rel=next"})

    web.answer = answer
    assert rows(web, f'pages: {paging}, extract: json("rows")') == [(1,)]
    assert len(web.seen) == 2


@pytest.mark.parametrize("cursor", ["12345678901234567890123", "1.10", '"7"', '["a", 1e3]', '{"id": 5}'])
def test_a_cursor_goes_into_the_body_as_it_came(web, cursor):
    first = Reply(f'{{"rows": [{{"id": 1}}], "c": {cursor}}}'.encode())
    web.answer = lambda _: first if len(web.seen) == 1 else {"rows": numbered(2)}
    fields = 'method: POST, body: "{\\"over\\": 0.10}", pages: cursor(body("c"), "$.c"), extract: json("rows")'
    assert rows(web, fields) == [(1,), (2,)]
    assert web.seen[1].body == f'{{"over": 0.10, "c": {cursor}}}'


@pytest.mark.parametrize("dropped", [HANG_UP, Reply(b'{"rows": [{"id": 9}', headers={"Content-Length": 99})])
def test_a_page_is_asked_for_again_when_its_connection_drops(web, dropped):
    pages = [{"rows": numbered(1), "c": "a"}, dropped, {"rows": numbered(2)}]
    web.answer = lambda _: pages.pop(0)
    assert rows(web, BY_CURSOR) == [(1,), (2,)]


def test_a_connection_that_always_drops_is_an_error(web):
    web.answer = lambda _: HANG_UP
    assert "the connection failed" in failure(web)
    assert len(web.seen) == 4


def test_a_download_starts_again_when_its_connection_drops(secure):
    cut = Reply(b"n\n5\n6", headers={"Content-Length": 9})
    secure.answer = lambda seen: cut if len(secure.seen) == 1 else file_server(seen)
    assert total(secure.url) == 3

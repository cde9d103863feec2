import gzip
import json
import logging
import traceback
from datetime import date
from decimal import Decimal

import pytest

import relix
from tests.support.servers.web import Reply, serving

pytestmark = pytest.mark.slow


SECRET = "hunter2/+x"
AGAIN = {"Retry-After": 0}


def rows(web, fields="", query="S", path="/v", **params):
    with relix.open(env={"KEY": SECRET}) as db:
        db.define(f'source S from http {{ url: "{web.url}{path}", {fields} }};')
        return [tuple(row) for row in db.relation(query, **params).to_list()]


def failure(*arguments, **options):
    with pytest.raises(relix.QueryExecutionError) as caught:
        rows(*arguments, **options)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def numbered(*ids):
    return [{"id": each} for each in ids]


def test_without_a_schema_each_record_names_its_fields(web):
    web.answer = lambda _: b'[{"a": 0.1234567890123456789012}, {"b": "x"}]'
    assert rows(web) == [(Decimal("0.1234567890123456789012"), None), (None, "x")]


def test_output_columns_follow_paths_and_convert(web):
    web.answer = lambda _: {
        "Data": {"rows": [{"id": "12", "site": {"tags": ["a", 7]}, "on": "2024-03-01"}, {"site": 1}]}
    }
    fields = 'extract: json("$.data.rows[*]"), schema: { id: out NUMBER, tag: STRING at "$.site.tags[1]", on: DATE }'
    assert rows(web, fields) == [(12, "7", date(2024, 3, 1)), (None, None, None)]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply({"id": "é"}), [("é",)]),
        (Reply(status=204), []),
        (Reply([]), []),
        (Reply('[{"id": "é"}]'.encode("latin-1"), headers={"Content-Type": "text/json; charset=latin-1"}), [("é",)]),
        (Reply(gzip.compress(b'\xef\xbb\xbf[{"id": 1}]'), headers={"Content-Encoding": "gzip"}), [("1",)]),
    ],
)
def test_ordinary_responses(web, reply, expected):
    web.answer = lambda _: reply
    assert rows(web, "schema: { id: STRING }") == expected


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(b"gone " * 100, 404), "answered 404 Not Found: gone"),
        (Reply(b"<html>"), "not JSON (line 1, column 1): <html>"),
        (Reply([1]), "a record must be an object"),
        (Reply(3), "neither an array nor an object"),
        (Reply(numbered("x")), "the field id holds 'x', which is not a NUMBER"),
        (Reply(b"[]", headers={"Content-Length": 9}), "the connection failed"),
        (Reply(status=302, headers={"Location": "/v"}), "redirects more than"),
        (Reply(status=302, headers={"Location": "ftp://127.0.0.1/x"}), "not an http or https URL"),
    ],
)
def test_a_bad_response_names_its_url(web, reply, message):
    web.answer = lambda _: reply
    said = failure(web, "schema: { id: NUMBER }", path="/v?token=hunter2")
    assert f"{web.url}/v: " in said
    assert message in said
    assert len(said) < 320


def test_a_response_has_a_size_limit(web, monkeypatch):
    monkeypatch.setattr("relix_federation.http.pages.LARGEST_RESPONSE", 2**20)
    web.answer = lambda _: Reply(gzip.compress(b"[" + b" " * 2**21 + b"]"), headers={"Content-Encoding": "gzip"})
    assert "larger than 1 MB" in failure(web)


INPUTS = """auth: apikey(query("k"), "v"), paginate: { limit: query("per") [default: 50], page: query("p") },
    schema: { id: NUMBER, city: in STRING as path("city") [required], n: in NUMBER [default: "3"],
              lang: in STRING as header("X-Lang") }"""


def test_input_columns_go_into_the_request_and_the_rows(web):
    web.answer = lambda _: numbered(1)
    assert rows(web, INPUTS, "σ city = $c (S)", "/{city}?a=1", c="a/b ü") == [(1, "a/b ü", 3, None)]
    assert rows(web, INPUTS, 'σ S.city = "x" ∧ -2 = n ∧ lang = "de" (S)', "/{city}") == [(1, "x", -2, "de")]
    assert [each.target for each in web.seen] == ["/a%2Fb%20%C3%BC?a=1&k=v&per=50&n=3", "/x?k=v&per=50&n=-2"]
    assert [each.headers["X-Lang"] for each in web.seen] == [None, "de"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("S", "city needs a value"),
        ('σ city = ".." (S)', "cannot be '..'"),
        ('σ city = "x" ∧ lang = "a\\nb" (S)', "line break"),
    ],
)
def test_a_bad_input_sends_nothing(web, query, message):
    assert message in failure(web, INPUTS, query, "/{city}")
    assert web.seen == []


def test_each_selection_is_a_request_of_its_own(web):
    web.answer = lambda seen: numbered(int(seen.query["n"]) * 10)
    with relix.open() as db:
        db.define(f"""source S from http {{ url: "{web.url}", schema: {{ id: NUMBER, n: in NUMBER [required] }} }};
            One := {{ σ n = 1 (S) }};
            def of(k: NUMBER) : RELATION := {{ σ n = k (S) }};
            Ks := csv[k\n5\n6];""")
        assert sorted(db.relation("One ∪ σ n = 2 (S) ∪ σ n = $p (S) ∪ of(4)", p=3).to_list()) == [
            (10 * n, n) for n in (1, 2, 3, 4)
        ]
        assert db.relation("τ id (π id (Ks LATERAL of(k)))").to_list() == [(50,), (60,)]


def test_a_limit_is_sent_and_still_applied(web):
    web.answer = lambda _: numbered(1, 2, 3)
    fields = 'paginate: { limit: query("per") [default: 50] }, schema: { id: NUMBER, b: STRING }'
    assert rows(web, fields, "λ 2 (π id (S))") == [(1,), (2,)]
    assert rows(web, fields, "λ 1 (σ id > 1 (S))") == [(2, None)]
    assert [each.query["per"] for each in web.seen] == ["2", "50"]


def test_graphql_asks_for_the_columns_that_are_read(web):
    web.answer = lambda _: {"data": {"bins": [{"id": 1, "site": {"city": "Oslo"}}]}}
    fields = 'method: POST, extract: json("$.data.bins"), schema: { id: NUMBER, x: STRING, c: STRING at "$.site.city" }'
    assert rows(web, fields, "π c, id (S)") == [("Oslo", 1)]
    assert web.seen[0].body == '{"query":"{ bins { id site { city } } }"}'
    assert web.seen[0].headers["Content-Type"] == "application/json"
    web.answer = lambda _: {"data": {"bins": []}, "errors": [{"message": "too costly"}]}
    assert "too costly" in failure(web, fields)


def _paged(seen):
    query = seen.query | json.loads(seen.body or "{}").get("variables", {})
    start = int(query.get("from", 0)) + 2 * (int(query.get("page", 1)) - 1)
    after = start + 2 if start + 2 < 5 else None
    onward = after and f"/v?from={after}"
    link = {"Link": f'</v>; rel="first", <{onward}>; rel="next"'} if after else {}
    return Reply({"rows": numbered(*range(5)[start : start + 2]), "after": after, "next": onward}, headers=link)


PAGINGS = [
    "pages: link",
    'pages: next("$.next")',
    'pages: cursor(query("from"), "$.after")',
    'pages: cursor(body("variables.from"), "$.after"), method: POST, body: "{\\"query\\": \\"q\\"}"',
    'pages: page(query("page"))',
    'pages: offset(query("from"))',
]


@pytest.mark.parametrize("paging", PAGINGS)
def test_pages_are_followed_to_the_end_or_fail(web, paging):
    fields = f'{paging}, extract: json("rows"), auth: apikey(query("k"), "${{KEY}}"), schema: {{ id: NUMBER }}'
    web.answer = _paged
    assert rows(web, fields) == [(n,) for n in range(5)]
    assert all(each.query["k"] == SECRET for each in web.seen)
    web.seen.clear()
    assert rows(web, fields, "λ 3 (S)") == [(0,), (1,), (2,)]
    assert len(web.seen) == 2
    web.seen.clear()
    web.answer = lambda seen: Reply(seen.target.encode(), 403) if len(web.seen) == 2 else _paged(seen)
    assert "page 2: the server answered 403" in failure(web, fields)
    web.answer = lambda _: _paged(web.seen[0])
    assert "earlier page" in failure(web, fields)


def test_a_misspelt_cursor_is_not_the_end_of_the_pages(web):
    fields = 'pages: cursor(query("from"), "$.meta.nextCursor"), extract: json("rows"), schema: { id: NUMBER }'
    web.answer = lambda _: {"rows": numbered(1), "meta": {"next_cursor": "a"}}
    assert "did you mean 'next_cursor'" in failure(web, fields)
    web.answer = lambda _: {"rows": numbered(1), "meta": {"prevCursor": "a"}}
    assert rows(web, fields) == [(1,)]


def test_retries_are_bounded(web):
    web.answer = lambda _: [Reply(status=429, headers=AGAIN), Reply(status=503, headers=AGAIN), numbered(1)][
        len(web.seen) - 1
    ]
    assert rows(web) == [(1,)]
    for reply, requests in [
        (Reply(status=500, headers=AGAIN), 5),
        (Reply(status=429, headers={"Retry-After": 3600}), 1),
    ]:
        web.seen.clear()
        web.answer = lambda _, reply=reply: reply
        assert str(reply.status) in failure(web)
        assert len(web.seen) == requests


CREDENTIALS = [
    (f'auth: bearer("{SECRET}")', "Authorization", f"Bearer {SECRET}"),
    (f'auth: basic("ü", "{SECRET}")', "Authorization", "Basic w7w6aHVudGVyMi8reA=="),
    (f'auth: apikey("X-Who", "{SECRET}")', "X-Who", SECRET),
    (f'headers: {{ "X-Api-Key": "{SECRET}" }}', "X-Api-Key", SECRET),
    (f'headers: {{ "Authorization": "Token {SECRET}" }}', "Authorization", f"Token {SECRET}"),
    ('headers: { "X-Who": "${KEY}" }', "X-Who", SECRET),
    (f'auth: apikey(query("k"), "{SECRET}")', "k", SECRET),
]


@pytest.mark.parametrize(("field", "name", "value"), CREDENTIALS)
def test_credentials_stay_with_their_origin(web, field, name, value):
    def sent(server):
        return [each.headers[name] or each.query.get(name) for each in server.seen]

    with serving(lambda _: numbered(2)) as other:
        replies = [
            lambda _: Reply(status=302, headers={"Location": "/moved"}),
            lambda seen: Reply(numbered(1), headers={"Link": f"<{other.url}{seen.target}>; rel=next"}),
            lambda seen: Reply(status=307, headers={"Location": other.url + seen.target}),
        ]
        web.answer = lambda seen: replies[len(web.seen) - 1](seen)
        assert rows(web, f"{field}, pages: link") == [(1,), (2,)]
        assert rows(web, field) == [(2,)]
    assert (sent(web), sent(other)) == ([value] * 3, [None] * 2)


def test_a_body_does_not_follow_a_redirect_to_another_origin(web, secure):
    secure.answer = lambda _: Reply(status=302, headers={"Location": web.url})
    assert "from https to http" in failure(secure)
    web.answer = lambda _: Reply(status=307, headers={"Location": secure.url})
    assert "body is not sent" in failure(web, 'method: POST, body: "{}"')
    assert (len(web.seen), len(secure.seen)) == (1, 1)


@pytest.mark.parametrize(
    "field", [*(each[0] for each in CREDENTIALS), f'method: POST, body: "{{\\"password\\": \\"{SECRET}\\"}}"']
)
def test_nothing_shown_holds_a_secret(web, field, caplog):
    caplog.set_level(logging.DEBUG)
    declaration = f'source S from http {{ url: "{web.url}", {field} }};'
    web.answer = lambda _: numbered(1)
    with relix.open(env={"KEY": SECRET}) as db:
        relation = db.define(declaration).relation("S")
        shown = [db.definitions(), db.ir(), db.statements(), relation.node, relation.explain_json(), relation.run()]
        assert db.validate(db.definitions()) == []
        with pytest.raises(relix.ParseError) as caught:
            db.define(declaration.replace("url:", "uri:"))
    web.answer = lambda seen: Reply(f"{seen.target} {seen.body} {seen.headers.items()[3:]}".encode(), 401)
    shown += [str(caught.value), failure(web, field), caplog.text]
    assert "hunter2" not in repr(shown)
    assert "aHVudGVy" not in repr(shown)


@pytest.mark.parametrize("column", ["token: in STRING", 't: in STRING as header("Authorization")'])
def test_the_default_of_an_input_may_be_a_secret(web, column):
    declaration = f'source S from http {{ url: "{web.url}", schema: {{ {column} [default: "hunter2"] }} }};'
    with relix.open() as db:
        with pytest.raises(relix.ParseError) as caught:
            db.define(declaration[:-1])
        assert "hunter2" not in db.define(declaration).definitions() + str(caught.value)


def test_a_timeout_ends_the_wait_for_a_retry(web):
    web.answer = lambda _: Reply(status=429, headers={"Retry-After": 60})
    with relix.open(timeout=0.5) as db, pytest.raises(relix.QueryExecutionError, match="timeout"):
        db.script(f'source S from http {{ url: "{web.url}" }}; query S;')[0].to_list()
    assert len(web.seen) <= 1


def test_a_server_that_is_gone_is_a_run_error():
    with serving() as gone:
        pass
    assert "cannot connect" in failure(gone, 'auth: apikey(query("k"), "${KEY}")')


def test_a_declaration_renders_as_it_was_written():
    text = (
        'source S from http { url: "${U}", method: POST, headers: { "Authorization": "Bearer ${T}" }, '
        'auth: apikey(query("k"), "${K}"), extract: csv(header: true), paginate: { limit: query("n") [default: 5] }, '
        'pages: link, schema: { at: number at "$.x", b: in string as header("B") [required], '
        'c: in date [default: "x"] } };\n'
    )
    with relix.open() as db:
        assert db.define(text).definitions() == text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("method: DELETE", "GET, POST or QUERY"),
        ("method: QUERY", "needs a body"),
        ('auth: bearer("t"), headers: { "authorization": "x" }', "set twice"),
        ('headers: { "Host": "x" }', "cannot be set"),
        ('headers: { "a b": "x" }', "header's name"),
        ('schema: { a: in STRING as path("a") }', "has no {a}"),
        ("pages: all", "takes link"),
    ],
)
def test_a_faulty_declaration_is_refused(web, fields, message):
    with relix.open() as db:
        (found,) = db.validate(f'source S from http {{ url: "{web.url}", {fields} }};')
    assert message in found.message

"""A secret is in nothing that a session shows, whichever way it was given and whatever goes wrong."""

import logging
import traceback
from urllib.parse import urlsplit

import pytest

import relix
from relix import RelixError
from tests.support.servers.postgres import free_port
from tests.support.servers.web import Reply, serving

SECRET = "hunter" + "2xyzzy"  # so that no traceback quotes it from this file


def all_of(error):
    """With every error behind it, even one that a traceback would leave out."""
    found, pending = [], [error]
    while pending:
        if (each := pending.pop()) is not None and each not in found:
            found.append(each)
            pending += [each.__cause__, each.__context__]
    return "".join(f"{each!r}{''.join(traceback.format_exception(each))}" for each in found)


def everything_shown(script, query, secret, caplog, tmp_path):
    """The texts, and the number of them that are errors."""
    caplog.set_level(logging.DEBUG)
    with relix.open(env={"SECRET": secret}) as db:

        def snapshot():
            db.capture_catalog().save(tmp_path / "catalog.json")
            return (tmp_path / "catalog.json").read_text()

        def relation():
            return db.relation(query)

        shown, errors = [], 0
        for show in (
            lambda: db.define(script),
            lambda: db.validate(f"{script} query {{ {query} }};"),
            lambda: db.validate(script.replace(" }", " oops }", 1)),
            lambda: (relation(), relation().node, relation().model, relation().render_json()),
            lambda: (relation().plan(), relation().explain(), relation().explain_json()),
            lambda: relation().draw().svg,
            lambda: relation().explain_json(analyze=True),
            lambda: relation().run(),
            lambda: db.tables("d"),
            lambda: relation().write_table("d.copy"),
            lambda: (db.ir(), db.statements(), db.model()),
            lambda: db.relation("relix.connections").to_list(),
            snapshot,
        ):
            try:
                shown.append(repr(show()))
            except RelixError as error:
                shown.append(all_of(error))
                errors += 1
    return "\n".join([*shown, caplog.text]), errors


def declarations(url, password):
    parts = urlsplit(url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    def holding(text):
        return bare.replace("://", f"://{parts.username}:{text}@")

    return [
        f'database {{ url: "{holding(password)}" }}',
        f'database {{ url: "{holding("${SECRET}")}" }}',
        f'database {{ url: "{bare}?user={parts.username}&password={password}" }}',
        f'database {{ url: "{bare}", user: "{parts.username}", password: "{password}" }}',
    ]


def test_a_wrong_password_for_mongodb(db, mongodb, caplog):
    caplog.set_level(logging.DEBUG)
    db.connection("d", urlsplit(mongodb.replace("://", f"://someone:{SECRET}@"))._replace(path="/d").geturl())
    with pytest.raises(RelixError, match="Authentication failed") as caught:
        db.relation("d.small").to_list()
    assert SECRET not in f"{all_of(caught.value)}{db.ir()}{db.statements()}{caplog.text}"


@pytest.mark.parametrize("server", ["postgres", "mariadb"], indirect=True)
def test_a_wrong_password(server, caplog, tmp_path):
    for declaration in declarations(server.url, SECRET):
        shown, errors = everything_shown(f"connection d from {declaration};", "d.small", SECRET, caplog, tmp_path)
        assert errors >= 3
        assert SECRET not in shown


@pytest.mark.parametrize("server", ["postgres", "mariadb"], indirect=True)
def test_the_right_password(server, caplog, tmp_path):
    password = urlsplit(server.url).password
    for declaration in declarations(server.url, password):
        shown, _ = everything_shown(f"connection d from {declaration};", "d.small", password, caplog, tmp_path)
        assert "(n=10)" in shown
        assert password not in shown


@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "nonesuch"])
@pytest.mark.parametrize("password", [SECRET, f"a/{SECRET}", f"a@{SECRET}#"])
def test_a_server_that_is_not_there(scheme, password, caplog, tmp_path):
    script = f'connection d from database {{ url: "{scheme}://someone:{password}@127.0.0.1:{free_port()}/d" }};'
    shown, errors = everything_shown(script, "d.small", SECRET, caplog, tmp_path)
    assert errors >= 3
    assert SECRET not in shown


@pytest.mark.parametrize(
    "given",
    [
        f'auth: bearer("{SECRET}")',
        'auth: bearer("${SECRET}")',
        'headers: { "X-Key": "${SECRET}" }',
        f'headers: {{ "X-Tenant": "{SECRET}" }}',
    ],
    ids=["auth", "placeholder", "header", "any header"],
)
def test_a_web_server_that_repeats_what_it_was_sent(given, caplog, tmp_path):
    with serving(lambda seen: Reply(str(seen.headers).encode()[-120:], 401)) as web:
        script = f'source S from http {{ url: "{web.url}/rows?key=${{SECRET}}", {given} }};'
        shown, _ = everything_shown(script, "S", SECRET, caplog, tmp_path)
        assert SECRET in str(web.seen[0].headers)
    assert "401" in shown
    assert SECRET not in shown

import sqlite3
from contextlib import ExitStack, closing

import pytest

import relix


@pytest.fixture
def folder(tmp_path):
    """A folder with a database and files that a sandbox may declare, and with others that it must keep shut."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "staff.csv").write_text("name,team,pay\nAda,red,7001\nBo,blue,7002\nCy,red,7003\n")
    (tmp_path / "other.csv").write_text("word\nunlisted-word\n")
    (tmp_path / "other.relix").write_text("Other := csv[\n word\n unlisted-word\n];")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop, shop:
        shop.executescript(
            """CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, card TEXT);
            INSERT INTO orders VALUES (1, 'tea', '4001'), (2, 'jam', '4002'), (3, 'oat', '4003');
            CREATE TABLE logins (word TEXT); INSERT INTO logins VALUES ('unlisted-word')"""
        )
    return tmp_path


@pytest.fixture
def sandboxed(folder):
    """Opens a sandbox of these declarations and limits. `options` are the session's."""
    with ExitStack() as stack:

        def open_sandbox(declarations="", options=None, **limits):
            settings = {"base_dir": folder, "env": {"SECRET": "env-value"}, **(options or {})}
            sandbox = {"declarations": declarations, "limits": limits}
            return stack.enter_context(relix.open(sandbox=sandbox, **settings))

        yield open_sandbox

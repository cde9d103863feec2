"""A pytest plugin that marks slow tests and those that need a server, and keeps a costly server to one worker."""

import re

import pytest

# Each server, and the words that name it in a test's fixtures or parameters. Those that are slow to start come first.
_SERVERS = {
    "spark": {"spark", "spark_cluster"},
    "mysql": {"mysql"},
    "mongodb": {"mongodb", "mongodb_primary", "federated"},
    "mariadb": {"mariadb", "maria"},
    "postgres": {"postgres", "postgresql", "pg", "generic"},
}
_SLOW_TO_START = ("spark", "mysql", "mongodb")
_LONGEST_NAME = 24
# The folders whose tests are all slow: they are random, or wait, or measure.
_SLOW_FOLDERS = {"bench", "cross_backend", "fuzzing", "properties", "reliability"}


def pytest_addoption(parser):
    parser.addoption("--no-servers", action="store_true", help="skip each test that asks for a server")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in _SLOW_FOLDERS:
            item.add_marker("slow")
        if server := _server_of(item):
            item.add_marker("server")
            if server == "spark":
                item.add_marker("spark")
            if server in _SLOW_TO_START:
                item.add_marker(pytest.mark.xdist_group(server))


def _server_of(item):
    """A fixture that is asked for by `getfixturevalue` shows only in the parameter that names it."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = [each for each in values if isinstance(each, str) and re.fullmatch(rf"[\w+.-]{{,{_LONGEST_NAME}}}", each)]
    words = {*item.fixturenames, *re.findall("[a-z]+", " ".join(names))}
    return next((server for server, spellings in _SERVERS.items() if words & spellings), None)

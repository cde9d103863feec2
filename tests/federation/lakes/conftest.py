from contextlib import closing

import pytest

from tests.support.servers.s3 import S3Server


@pytest.fixture(scope="session")
def s3_server():
    with closing(S3Server()) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The server, with the usual variables set to it."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    s3_server.requests.clear()
    return s3_server


@pytest.fixture
def bucket(s3):
    return s3.create_bucket()

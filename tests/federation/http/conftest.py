import pytest

from tests.support.servers.web import certificate, serving


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, tmp_path, pem):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def web():
    with serving() as server:
        yield server


@pytest.fixture
def secure(pem):
    with serving(certificate=pem) as server:
        yield server

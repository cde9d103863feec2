"""A MySQL URL's TLS parameters, on servers with and without certificates."""

import subprocess

import pytest

import relix
from tests.support.servers.mariadb import connect_mariadb, missing_mariadb, running_mariadb

pytestmark = pytest.mark.skipif(bool(missing_mariadb()), reason="needs a MariaDB of its own")

CIPHER = "SELECT variable_value AS cipher FROM information_schema.session_status WHERE variable_name = 'Ssl_cipher'"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two authorities, and certificates from the first: for this host, and for another."""
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, *options):
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -days 2"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command.split(), *files, *options], cwd=folder, check=True, capture_output=True)

    make("ca")
    make("wrong")
    for name, host in (("here", "IP:127.0.0.1"), ("elsewhere", "DNS:elsewhere.invalid")):
        make(name, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={host}")
    return folder


def serving(folder, name):
    files = {"ssl-ca": "ca.pem", "ssl-cert": f"{name}.pem", "ssl-key": f"{name}.key"}
    return running_mariadb({key: folder / file for key, file in files.items()})


@pytest.fixture(scope="module")
def secure(folder):
    with serving(folder, "here") as url:
        yield url


@pytest.fixture
def is_encrypted(folder, monkeypatch):
    monkeypatch.chdir(folder)

    def ask(url):
        with relix.open(env={}) as session:
            session.connection("c", url).define(f'source S from c {{ query: "{CIPHER}" }};')
            return bool(session.relation("S").to_list()[0][0])

    return ask


@pytest.mark.parametrize(
    "query",
    [
        *("ssl_disabled=false", "ssl=true", "useSSL=true", "useSSL=true&requireSSL=true&verifyServerCertificate=false"),
        *("ssl-mode=REQUIRED", "sslMode=trust", "ssl_mode=preferred", "ssl_verify_cert=false", "ssl_ca=ca.pem"),
        *("ssl_ca=ca.pem&ssl_verify_cert=true", "ssl_ca=ca.pem&ssl_verify_cert=true&ssl_verify_identity=true"),
        *("ssl-ca=ca.pem&ssl-mode=VERIFY_IDENTITY", "ssl_ca=ca.pem&sslMode=verify-full"),
    ],
)
def test_tls_is_on(secure, is_encrypted, query):
    assert is_encrypted(f"{secure}?{query}")


@pytest.mark.parametrize("query", ["ssl_disabled=true", "ssl-mode=DISABLED", "sslMode=disable", "useSSL=false"])
def test_tls_is_off(secure, is_encrypted, query):
    assert not is_encrypted(f"jdbc:{secure}?{query}")


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("ssl_ca=wrong.pem", "certificate verify failed"),
        ("ssl_ca=wrong.pem&ssl_verify_cert=true", "certificate verify failed"),
        ("ssl_ca=wrong.pem&ssl_verify_identity=false", "certificate verify failed"),
        ("ssl_ca=wrong.pem&ssl-mode=REQUIRED", "certificate verify failed"),
        ("sslMode=VERIFY_CA", "certificate verify failed"),
        ("useSSL=true&verifyServerCertificate=true", "certificate verify failed"),
        ("ssl_ca=missing.pem", "`ssl_ca` cannot be used: No such file"),
        ("ssl_cert=here.pem&ssl_key=wrong.key", "`ssl_cert` and `ssl_key` cannot be used"),
        ("ssl-mode=strict", "`ssl-mode` must be one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY"),
        ("ssl_disabled=maybe", "`ssl_disabled` must be true or false"),
        ("useSSL=false&sslMode=REQUIRED", "`useSSL` turns TLS off and `sslMode` asks for it"),
    ],
)
def test_a_connection_is_refused(secure, is_encrypted, query, said):
    with pytest.raises(relix.RelixError, match=said):
        is_encrypted(f"{secure}?{query}")


def test_a_client_certificate_is_sent(secure, is_encrypted):
    with connect_mariadb(secure) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE USER holder@'127.0.0.1' REQUIRE X509")
    url = f"mysql://holder@{secure.partition('@')[2].removesuffix('mysql')}?ssl_ca=ca.pem"
    assert is_encrypted(f"{url}&ssl_cert=elsewhere.pem&ssl_key=elsewhere.key")
    with pytest.raises(relix.RelixError, match="Access denied"):
        is_encrypted(url)


def test_another_hosts_certificate_passes_only_where_the_name_is_not_to_be_checked(folder, is_encrypted):
    with serving(folder, "elsewhere") as url:
        for query in ("ssl-mode=VERIFY_CA", "ssl_verify_cert=true", "ssl_check_hostname=false"):
            assert is_encrypted(f"{url}?ssl_ca=ca.pem&{query}")
        for query in ("", "&ssl-mode=VERIFY_IDENTITY", "&ssl_verify_identity=true"):
            with pytest.raises(relix.RelixError, match="mismatch"):
                is_encrypted(f"{url}?ssl_ca=ca.pem{query}")


def test_a_server_without_tls_is_refused_where_tls_is_asked_for(is_encrypted):
    with running_mariadb({"ssl": "0"}) as url:
        assert not is_encrypted(url)
        for query in ("ssl_disabled=false", "useSSL=true", "ssl-mode=REQUIRED", "ssl_ca=ca.pem"):
            with pytest.raises(relix.RelixError, match="SSL is required"):
                is_encrypted(f"{url}?{query}")

import pytest

from tests.reliability.servers import MariaDB, MongoDB, Postgres
from tests.support.servers.proxy import proxy_to


@pytest.fixture(params=["postgres", "mariadb", "mongodb"])
def server(request):
    get = request.getfixturevalue
    if request.param == "mongodb":
        return MongoDB(get("mongodb"), get("mongo_db"))
    return Postgres(get("postgres_db")) if request.param == "postgres" else MariaDB(get("mariadb_db"))


@pytest.fixture
def proxy(server):
    with proxy_to(server.url) as found:
        yield found

import pytest

from tests.support.warehouse import Warehouse

BACKENDS = ["postgres", "mariadb", "sqlite", "duckdb", pytest.param("mysql", marks=pytest.mark.soak)]


@pytest.fixture(params=BACKENDS)
def dw(request, db, tmp_path):
    is_file = request.param in ("sqlite", "duckdb")
    url = f"{request.param}:///{tmp_path}/dw.db" if is_file else request.getfixturevalue(f"{request.param}_db")
    warehouse = Warehouse(db, request.param, url)
    warehouse.run("SELECT 1")
    return warehouse

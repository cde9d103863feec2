"""Each query in cases/ gives DuckDB's answer, wherever its tables are, and its algebra parses back to the same tree."""

import warnings
from pathlib import Path

import pytest

import relix
from tests.sql import reference

HERE = Path(__file__).parent
CASES = [
    pytest.param(sql, id=f"{file.stem}-{number}")
    for file in sorted((HERE / "cases").glob("*.sql"))
    for number, sql in enumerate(file.read_text(encoding="utf-8").split(";\n")[:-1], 1)
]
each_case = pytest.mark.parametrize("sql", CASES)
pytestmark = pytest.mark.xdist_group("sql-cases")


@pytest.fixture(scope="module")
def duck():
    with reference.connect() as connection:
        connection.execute((HERE / "tables.sql").read_text(encoding="utf-8"))
        yield connection


@pytest.fixture(scope="module")
def in_memory(duck):
    with reference.in_memory(duck) as db:
        yield db


@pytest.fixture(scope="module")
def in_postgres(duck, postgres):
    with reference.in_postgres(duck, postgres, ["customers", "orders", "a", "b", "notes"]) as db:
        yield db


@each_case
def test_in_memory(sql, in_memory, duck):
    relation = in_memory.from_sql(sql)
    assert reference.difference(sql, relation.to_list(), duck) is None
    with warnings.catch_warnings(action="ignore", category=relix.RelixWarning):
        assert in_memory.relation(relation.render()).node == relation.node


@each_case
def test_in_postgres(sql, in_postgres, duck):
    assert reference.difference(sql, in_postgres.from_sql(sql).to_list(), duck) is None

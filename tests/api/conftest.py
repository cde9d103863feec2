import pytest

TABLES = """
Orders := [
| id | customer | status | amount | placed               |
|----|----------|--------|--------|----------------------|
| 1  | 10       | paid   | 120.50 | 2024-03-01T09:00:00Z |
| 2  | 20       | open   | 35     | 2024-03-01T09:20:00Z |
| 3  | 10       | paid   | 80     | 2024-03-01T12:00:00Z |
| 4  | 30       | open   |        | 2024-03-02T08:00:00Z |
] schema { placed: TIMESTAMP };
Customers := [
| customer | name |
|----------|------|
| 10       | Ann  |
| 20       | Bo   |
| 40       | Di   |
];
def dearer(least: NUMBER): RELATION := { π id → other (σ amount > least (Orders)) };
"""


@pytest.fixture
def orders(db):
    return db.define(TABLES).relation("Orders")


@pytest.fixture
def customers(db, orders):
    return db.relation("Customers")

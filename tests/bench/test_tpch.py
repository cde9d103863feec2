from decimal import Decimal

import pytest

import relix
from tests.bench.tpch.data import Data
from tests.bench.tpch.placements import ALL_IN_PARQUET, FEDERATED, all_in_postgres, placed
from tests.bench.tpch.questions import QUESTIONS, Question

DATA = Data(0.01)

each_question = pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.name)


@pytest.fixture(scope="module")
def oracle():
    with DATA.in_duckdb() as connection:
        yield connection


@pytest.fixture(scope="module")
def federated(postgres, mongodb):
    with placed(DATA, FEDERATED, postgres=postgres, mongodb=mongodb) as declarations, relix.open() as db:
        yield db.define(declarations)


@pytest.fixture(scope="module")
def local():
    with placed(DATA, ALL_IN_PARQUET) as declarations, relix.open() as db:
        yield db.define(declarations)


@pytest.fixture(scope="module")
def in_postgres(postgres):
    with all_in_postgres(DATA, postgres) as (_, declarations), relix.open() as db:
        yield db.define(declarations)


@each_question
def test_with_every_table_in_postgres_it_is_one_query(question, in_postgres, oracle):
    [relation] = in_postgres.script(question.script)
    assert relation.optimized().plan().plan.op == "PushedScan"
    assert question.difference(relation.to_list(), oracle.sql(question.sql).fetchall()) is None


@each_question
@pytest.mark.parametrize("session", ["federated", "local"])
def test_the_answer_is_the_standard_sqls(question, session, oracle, request):
    [relation] = request.getfixturevalue(session).script(question.script)
    expected = oracle.sql(question.sql)
    assert list(relation.schema().names) == expected.columns
    assert question.difference(relation.to_list(), expected.fetchall()) is None


@each_question
@pytest.mark.parametrize("session", ["federated", "local"])
def test_the_standard_sql_itself_is_answered(question, session, oracle, request):
    rows = request.getfixturevalue(session).from_sql(question.sql).to_list()
    assert question.difference(rows, oracle.sql(question.sql).fetchall()) is None


@pytest.mark.parametrize(
    ("rows", "agrees"),
    [
        ([(1995, Decimal("0.3333333333")), (1996, 2)], True),
        ([(1995, Decimal("0.3333333334")), (1996, 2)], False),
        ([(1995, 1 / 3), (1996, 2)], False),
        ([(1996, 2), (1995, Decimal("0.3333333333"))], False),
        ([(1995, Decimal("0.3333333333"))], False),
    ],
)
def test_the_check_notices_the_tenth_place_the_order_and_a_lost_row(rows, agrees):
    assert (Question("q08").difference(rows, [(1995, 1 / 3), (1996, 2.0)]) is None) == agrees

"""The property test is only as good as its cases and its judge."""

import pytest

import relix
from tests.properties.generator.cases import Case, generate
from tests.properties.generator.options import OPERATORS
from tests.properties.generator.trees import Tree
from tests.properties.reference.tables import Column, Row, Table
from tests.properties.reference.values import STRING


def test_every_operator_is_generated():
    assert {node.operator for seed in range(500) for node in generate(seed).tree.nodes()} == {*OPERATORS, "table"}


@pytest.mark.parametrize(
    ("item", "agrees"),
    [
        ("['a', 'b', 'c'] → s", True),
        ("['a', 'c', 'b'] → s", True),
        ("['b', 'a', 'c'] → s", False),
        ("['a', 'b', 'b'] → s", False),
        ("['a', 'b', 'c', 'c'] → s", False),
        ("['a', 'b', Chr(-1)] → s", False),
        ("['a', 'b', 'c'] → S", False),
    ],
)
def test_only_rows_that_tie_may_change_places(item, agrees):
    expected = Table([Column("s", STRING)], [Row({"s": "a"}, 0), Row({"s": "b"}, 1), Row({"s": "c"}, 1)])
    case = Case(0, Tree("table", "T", lambda: expected))
    with relix.open() as session:
        assert (case.disagreement(session.relation(f"μ s (π {item} (UNIT))")) is None) == agrees

"""The benchmarks, which check their answers against the peers', at a small size."""

import pytest

from tests.bench.engine import graphs, solvers


@pytest.mark.parametrize("measure", [graphs.closure, graphs.cluster, graphs.trace])
def test_graph_answers_agree(tmp_path, measure):
    work, *_ = measure(tmp_path / "edges.parquet", 1, nodes=200, edges=400)
    assert "400 edges" in work


def test_the_optimum_agrees(tmp_path):
    assert "stopped" not in solvers.optimize(tmp_path, 1, rows=80)[1]


@pytest.mark.parametrize("longest", [1, 8])
def test_the_assignment_agrees(longest):
    assert "HiGHS" in solvers.assignment(1, longest, tasks=60)[1]


def test_routes_from_many_starts_agree(tmp_path):
    assert "from one" in graphs.many_starts(tmp_path / "edges.parquet", 1, nodes=200, edges=400)[1]


def test_neighbours_move_few_rows(postgres_db):
    assert graphs.neighbours(postgres_db, 1, edges=120_000)[-1] == "met"

from tests.bench.sources.lakes import tpch_lines
from tests.bench.tpch.data import Data
from tests.bench.tpch.questions import QUESTIONS


def test_questions_over_partitions_have_duckdbs_answers():
    """The benchmark compares the answers. These questions filter, group and join on partition columns."""
    lines = tpch_lines(Data(0.01), runs=1, questions=[QUESTIONS[number - 1] for number in (1, 3, 12, 21)])
    assert [line[0] for line in lines] == ["q01", "q03", "q12", "q21", "geometric mean"]

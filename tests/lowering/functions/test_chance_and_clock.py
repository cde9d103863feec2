"""SAMPLE, Rand and the clock. The bounds on counts are six standard deviations wide."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta, timezone
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from tests.support.lowering import rows

SIZE = 20_000


@pytest.fixture
def session(tmp_path):
    pq.write_table(pa.table({"n": range(SIZE), "same": [1] * SIZE}), tmp_path / "many")
    with relix.open(base_dir=tmp_path) as opened:
        yield opened.define('source Many from parquet("many");')


def drawn(session, query):
    return [row[0] for row in session.relation(query).to_list()]


@pytest.mark.parametrize("sample", ["SAMPLE 0.25", "SAMPLE 5000 ROWS"])
class TestSamples:
    def test_every_part_of_the_input_is_drawn_alike(self, session, sample):
        numbers = drawn(session, f"{sample} (Many)")
        assert len(set(numbers)) == len(numbers)
        for part in (lambda n: n // 2000, lambda n: n % 10):
            counts = Counter(map(part, numbers))
            assert all(380 < counts[tenth] < 620 for tenth in range(10))

    def test_a_seed_repeats_on_every_run_and_at_every_mention(self, session, sample):
        seeded = f"{sample} SEED 42 (Many)"
        assert drawn(session, seeded) == drawn(session, seeded)
        assert drawn(session, f"({seeded}) ∆ ({seeded})") == []

    def test_seeds_differ(self, session, sample):
        first, second = (set(drawn(session, f"{sample} SEED {seed} (Many)")) for seed in (1, 2**63 - 1))
        assert 1040 < len(first & second) < 1460

    def test_without_a_seed_each_run_and_mention_draws_afresh(self, session, sample):
        session.define(f"Some := {{ {sample} (Many) }};")
        assert set(drawn(session, "Some")) != set(drawn(session, "Some"))
        assert drawn(session, f"({sample} (Many)) ∆ ({sample} (Many))")
        assert drawn(session, "Some ∆ Some")

    def test_equal_rows_are_drawn_separately(self, session, sample):
        assert 4630 < len(drawn(session, f"{sample} SEED 3 (π same (Many))")) < 5370

    def test_a_filter_above_does_not_change_the_draw(self, session, sample):
        seeded = f"{sample} SEED 5 (Many)"
        late = {n for n in drawn(session, seeded) if n >= 15000}
        assert set(drawn(session, f"σ n ≥ 15000 ({seeded})")) == late


@pytest.mark.parametrize(
    ("sample", "size"), [("0", 0), ("1", SIZE), ("0 ROWS", 0), ("7 ROWS", 7), (f"{SIZE + 1} ROWS", SIZE)]
)
def test_the_size_of_a_sample(session, sample, size):
    assert session.relation(f"SAMPLE {sample} (Many)").count() == size


def test_a_sample_by_probability_keeps_the_order(session):
    numbers = drawn(session, "SAMPLE 0.1 (τ n DESC (Many))")
    assert numbers == sorted(numbers, reverse=True)


def test_rand_is_uniform_and_drawn_for_each_row(session):
    counts = Counter(int(number * 10) for number in drawn(session, "π Rand() (Many)"))
    assert sorted(counts) == list(range(10))
    assert all(1740 < found < 2260 for found in counts.values())


def test_each_call_of_rand_is_a_draw(session):
    assert 9570 < len(drawn(session, "σ Rand() < Rand() (Many)")) < 10430
    assert drawn(session, "σ a = b (π Rand() → a, Rand() → b (Many))") == []


@pytest.mark.parametrize(
    "query",
    [
        "σ a ≠ b (π r → a, r → b (π Rand() → r (Many)))",
        "σ r - r ≠ 0 (π Rand() → r (Many))",
        "σ r ≥ 0.5 (σ r < 0.5 (π Rand() → r (Many)))",
        "σ r = ⊥ (π Coalesce(IIf(Rand() < 0.5, 1, NULL), 2) → r (Many))",
        "σ r ∉ {0, 1, 2} (π Round(Rand() * 2) → r (Many))",
        "σ twice(Rand()) ≠ 0 (Many)",
    ],
)
def test_a_drawn_value_stays_what_it_is(session, query):
    session.define("def twice(x: NUMBER): NUMBER := { x - x };")
    assert drawn(session, query) == []


def test_the_clock_is_read_in_utc():
    tokyo = datetime(2024, 3, 2, 5, 30, tzinfo=timezone(timedelta(hours=9)))
    assert rows("π NOW(), CURRENT_DATE(), CURRENT_TIME() (UNIT)", clock=lambda: tokyo) == [
        (datetime(2024, 3, 1, 20, 30, tzinfo=UTC), date(2024, 3, 1), time(20, 30))
    ]


def test_the_clock_is_one_instant_for_a_run_and_moves_between_runs():
    days = count()
    with relix.open(clock=lambda: datetime(2024, 1, 1, tzinfo=UTC) + timedelta(next(days))) as session:
        relation = session.relation("(π NOW() (UNIT ⊎ UNIT)) ∪ (π CURRENT_DATE() + DURATION 'PT0S' (UNIT))")
        [(earlier,)], [(later,)] = relation.to_list(), relation.to_list()
    assert earlier < later

"""TPC-H's 22 questions, each in Relix and in standard SQL, and what it means for their answers to agree."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import sqlglot

QUERIES = Path(__file__).parent / "queries"
HALF_THE_TENTH_PLACE = Decimal("0.5e-10")


@dataclass(frozen=True)
class Question:
    name: str

    @property
    def script(self):
        return (QUERIES / f"{self.name}.relix").read_text(encoding="utf-8")

    @property
    def sql(self):
        return (QUERIES / f"{self.name}.sql").read_text(encoding="utf-8")

    @cached_property
    def postgres_sql(self):
        """The same, with its intervals quoted."""
        return sqlglot.transpile(self.sql, read="postgres")[0]

    def difference(self, rows, expected):
        """How Relix's `rows` differ from those of the standard SQL, or None. Rows that tie may come in any order."""
        if len(rows) != len(expected):
            return f"{len(rows)} rows, not {len(expected)}"
        keys = self._sort_keys()
        in_order = [[tuple(row[key] for key in keys) for row in side] for side in (rows, expected)]
        as_bags = [sorted(map(tuple, side)) for side in (rows, expected)]
        for got, wanted in (*zip(*in_order, strict=True), *zip(*as_bags, strict=True)):
            if len(got) != len(wanted) or not all(map(_agree, got, wanted)):
                return f"{got}, not {wanted}"
        return None

    def _sort_keys(self):
        select = sqlglot.parse_one(self.sql, "duckdb")
        order = select.args.get("order")
        return [select.named_selects.index(key.this.name) for key in order.expressions] if order else []


def _agree(value, expected):
    if isinstance(expected, float):
        # DuckDB's quotients and averages are doubles, a few last bits off. Relix's are the true ones, to 10 places.
        slack = HALF_THE_TENTH_PLACE + Decimal(2 * math.ulp(expected))
        return isinstance(value, int | Decimal) and abs(value - Decimal(expected)) <= slack
    return value == expected and not isinstance(value, float)


QUESTIONS = [Question(f"q{number:02}") for number in range(1, 23)]

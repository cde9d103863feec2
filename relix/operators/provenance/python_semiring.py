"""A semiring of Python values. SQL finds the derivations over tokens, and Python only adds and multiplies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa

from relix.errors import QueryExecutionError
from relix.lowering.relations.aggregation.grouping import LoweredAggregate
from relix.lowering.select_builder import SelectBuilder
from relix.operators.host import Columns, Host, Stored
from relix.operators.numbered_rows import project_values
from relix.operators.provenance.annotated_rows import merge_equal_rows, rewrite_in_arrow, shift_position
from relix.operators.provenance.leaves import Leaf, columns_as_text, weight_of
from relix.operators.provenance.sql_semiring import NEGATIVE_CYCLE, BaseAnnotator, SqlSemiring, WalkFilter
from relix.operators.provenance.values import Semiring
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.types import INT64, ListOf
from relix_federation.core.arrow.arrow_types import to_arrow_type

# An annotation is the factors of a product, each a token: a place in the list of values. Merging leaves one.
_TOKENS = ListOf(INT64)
_ROWS_BETWEEN_CHECKPOINTS = 4096


class PythonSemiring(SqlSemiring):
    """A semiring evaluated in Python, whose values SQL sees as tokens.

    `values` receives the value of each token. `cost` gives a value's cost, if a closure is to watch for gains.
    """

    has_zeros = True

    def __init__(
        self,
        host: Host,
        weight: str | None,
        semiring: Semiring[Any],
        values: list[Any],
        refuses_cycles: str | None = None,
        cost: Callable[[Any], float] | None = None,
    ) -> None:
        super().__init__(host)
        self._weight = weight
        self._semiring = semiring
        self._values = values
        self._cost = cost
        self._met_zero = False
        self.refuses_cycles = refuses_cycles

    def _map_rows(self, work: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        """Applies `work`, which calls the semiring, to each row."""
        results: list[Any] = []
        for start in range(0, len(columns[0]), _ROWS_BETWEEN_CHECKPOINTS):
            self.host.checkpoint()
            try:
                results += map(work, *(column[start : start + _ROWS_BETWEEN_CHECKPOINTS] for column in columns))
            except QueryExecutionError:
                raise
            except Exception as error:
                raise QueryExecutionError(f"the semiring failed: {type(error).__name__}: {error}") from error
        return results

    def base(self, leaf: Leaf) -> BaseAnnotator:
        base, first = self._semiring.base, len(self._values)
        if base is None:
            return lambda builder, position: self.one()
        builder, _ = leaf.read()
        wanted = (weight_of(builder, self._weight) or sql.null(), columns_as_text(builder))
        weights, texts = self.host.to_arrow(project_values(builder, wanted)).arrays
        names = sorted(builder.heading.names)

        def value(ordinal: int, weight: Any, fields: Any) -> Any:
            pairs = map(dict.values, fields) if isinstance(fields, list) else zip(names, fields.values(), strict=False)
            return base(leaf.label, ordinal, weight, dict(pairs))  # type: ignore[arg-type]

        found = self._map_rows(value, range(1, len(texts) + 1), weights.to_pylist(), texts.to_pylist())
        self._values += found
        self._met_zero |= any(self._map_rows(lambda each: bool(each == self._semiring.zero), found))
        return lambda builder, position: sql.call(Op.ARRAY, _TOKENS, shift_position(position, first))

    def one(self) -> Expr:
        return sql.call(Op.ARRAY, _TOKENS)

    def times(self, left: Expr, right: Expr) -> Expr:
        return sql.call(Op.FLATTEN, _TOKENS, sql.call(Op.ARRAY, ListOf(_TOKENS), left, right))

    def merge(self, builder: SelectBuilder) -> SelectBuilder:
        def products(tokens: Expr, position: Expr) -> LoweredAggregate:
            return LoweredAggregate([sql.call(Op.COLLECT, ListOf(_TOKENS), tokens, position, constant=False)])

        semiring, values = self._semiring, self._values

        def product(tokens: list[int]) -> Any:
            return reduce(semiring.times, map(values.__getitem__, tokens)) if tokens else semiring.one

        def token(derivations: list[list[int]]) -> list[int] | None:
            total = reduce(semiring.plus, map(product, derivations))
            if total == semiring.zero:
                return None
            values.append(total)
            return [len(values) - 1]

        return self._reannotate(merge_equal_rows(self.host.context, builder, products), token, len(builder.values) - 2)

    def without_zeros(self, builder: SelectBuilder) -> SelectBuilder:
        return self.merge(builder) if self._met_zero else builder

    def _reannotate(
        self, builder: SelectBuilder, work: Callable[..., list[int] | None], *reading: int
    ) -> SelectBuilder:
        """An annotated SELECT with the tokens that `work` gives for those columns of each row. None drops the row."""
        place = len(builder.values) - 2

        def rewrite(found: Columns) -> Columns:
            arrays, types = list(found.arrays), list(found.types)
            tokens = self._map_rows(work, *(arrays[column].to_pylist() for column in reading))
            arrays[place], types[place] = pa.array(tokens, to_arrow_type(_TOKENS)), _TOKENS
            kept = arrays[place].is_valid()
            return Columns([each.filter(kept) for each in arrays], types, kept.true_count)

        return rewrite_in_arrow(self.host, builder, rewrite)

    def walk_filter(self, known: Stored) -> WalkFilter:
        """Drops walks that leave their pair's sum as it was: as ⊗ distributes, they change no longer walk's either."""
        values, cost = self._values, self._cost
        starts, ends, tokens = (each.to_pylist() for each in self.host.to_arrow(known.read()).arrays)
        sums = {(start, end): values[token] for start, end, (token,) in zip(starts, ends, tokens, strict=True)}

        def changing(found: SelectBuilder, overdue: bool) -> SelectBuilder:
            def unless_absorbed(start: int, end: int, tokens: list[int]) -> list[int] | None:
                before = sums.get((start, end), self._semiring.zero)
                after = sums[start, end] = self._semiring.plus(before, values[tokens[0]])
                if cost and cost(after) < cost(before) and (overdue or (start == end and cost(after) < 0)):
                    raise QueryExecutionError(NEGATIVE_CYCLE)
                return None if after == before else tokens

            return self._reannotate(found, unless_absorbed, 0, 1, 2)

        return changing

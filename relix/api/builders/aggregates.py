"""The aggregates of an expression."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

AggregationT = TypeVar("AggregationT")


class AggregateMethods(ABC, Generic[AggregationT]):
    """The aggregate methods. All but `collect` skip NULLs. `Aggregation` has DISTINCT, FILTER and ORDER BY."""

    __slots__ = ()

    @abstractmethod
    def _aggregate(self, function: str, *arguments: object) -> AggregationT:
        """The aggregate of these arguments, among which this expression is one."""

    def sum(self) -> AggregationT:
        """SUM: exact."""
        return self._aggregate("SUM", self)

    def avg(self) -> AggregationT:
        """AVG: exact to 10 places."""
        return self._aggregate("AVG", self)

    def count(self) -> AggregationT:
        """COUNT: the values that are not NULL."""
        return self._aggregate("COUNT", self)

    def min(self) -> AggregationT:
        """MIN."""
        return self._aggregate("MIN", self)

    def max(self) -> AggregationT:
        """MAX."""
        return self._aggregate("MAX", self)

    def collect(self) -> AggregationT:
        """COLLECT: an array of the values, NULLs included, in input order."""
        return self._aggregate("COLLECT", self)

    def argmax(self, value: AggregateMethods[AggregationT]) -> AggregationT:
        """ARGMAX: `value` in the row where this is greatest."""
        return self._aggregate("ARGMAX", self, value)

    def argmin(self, value: AggregateMethods[AggregationT]) -> AggregationT:
        """ARGMIN: `value` in the row where this is least."""
        return self._aggregate("ARGMIN", self, value)

    def variance(self, population: bool = False) -> AggregationT:
        """VARIANCE, of a sample; or VAR_POP. Exact to 10 places."""
        return self._aggregate("VAR_POP" if population else "VARIANCE", self)

    def stddev(self, population: bool = False) -> AggregationT:
        """STDDEV, of a sample; or STDDEV_POP. Exact to 10 places."""
        return self._aggregate("STDDEV_POP" if population else "STDDEV", self)

    def median(self) -> AggregationT:
        """MEDIAN: the middle value, or the mean of the middle two."""
        return self._aggregate("MEDIAN", self)

    def percentile_cont(self, fraction: object) -> AggregationT:
        """PERCENTILE_CONT: the number at this fraction, from 0 to 1, of the way along the sorted values."""
        return self._aggregate("PERCENTILE_CONT", fraction, self)

    def percentile_disc(self, fraction: object) -> AggregationT:
        """PERCENTILE_DISC: the least value that at least this fraction of the values do not exceed."""
        return self._aggregate("PERCENTILE_DISC", fraction, self)

    def mode(self) -> AggregationT:
        """MODE: the most frequent value; of several, the least."""
        return self._aggregate("MODE", self)

    def bool_and(self) -> AggregationT:
        """BOOL_AND: whether it is true on every row where it is known."""
        return self._aggregate("BOOL_AND", self)

    def bool_or(self) -> AggregationT:
        """BOOL_OR: whether it is true on some row."""
        return self._aggregate("BOOL_OR", self)

    def string_agg(self, separator: object = ",") -> AggregationT:
        """STRING_AGG: the values' texts in input order, with `separator` between."""
        return self._aggregate("STRING_AGG", self, separator)

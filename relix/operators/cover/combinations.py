"""The coverage matrix: which combinations of values each row covers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from relix.errors import QueryExecutionError
from relix.operators.arrays import Array
from relix.operators.host import Host

MAX_MATRIX_ENTRIES = 200_000_000


def codes_of(columns: Sequence[Array]) -> Array:
    """A number for each row, from 0 and without gaps, that is the same where these columns all are."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = np.unique(codes * (column.max(initial=0) + 1) + column, return_inverse=True)[1]
    return codes


def distinct_rows(columns: Sequence[Array]) -> Array:
    """The rows that repeat no earlier one."""
    return np.sort(np.unique(codes_of(columns), return_index=True)[1])


def coverage_matrix(host: Host, columns: Sequence[Array], strength: int) -> csr_array:
    """A matrix with a row for each input row, and a column for each combination that any covers."""
    rows, choices = len(columns[0]), math.comb(len(columns), strength)
    if rows * choices > MAX_MATRIX_ENTRIES:
        raise QueryExecutionError(
            f"COVER {strength} would have to track {rows:,} rows in {choices:,} choices of columns; "
            f"the two multiplied may come to {MAX_MATRIX_ENTRIES:,}"
        )
    coverage, count = np.empty((rows, choices), np.int32), 0
    for index, choice in enumerate(itertools.combinations(columns, strength)):
        host.checkpoint()
        coverage[:, index] = count + codes_of(choice)
        count = int(coverage[:, index].max()) + 1
    offsets = np.arange(0, coverage.size + 1, choices, dtype=np.int32)
    return csr_array((np.ones(coverage.size, bool), coverage.ravel(), offsets), (rows, count))

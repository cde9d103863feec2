"""Set cover, greedy or minimal, over rows that are all in memory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from relix.algebra.operators.in_engine import Cover
from relix.errors import QueryExecutionError
from relix.operators.arrays import Array, ranges
from relix.operators.cover.combinations import coverage_matrix, distinct_rows
from relix.operators.host import Host

MOST_EXACT_COMBINATIONS = 10_000


def choose_rows(host: Host, node: Cover, columns: Sequence[Array]) -> Array:
    rows = distinct_rows(columns)
    if not len(rows) or (node.strength == len(columns) and not node.exact):
        return rows
    coverage = coverage_matrix(host, [each[rows] for each in columns], node.strength)
    found: Array = rows[_cover_minimally(host, node, coverage) if node.exact else _cover_greedily(host, coverage)]
    return found


def _cover_greedily(host: Host, coverage: csr_array) -> Array:
    """Greedy set cover. Gains only fall, so one pass over the rows with the greatest makes all picks of that gain."""
    by_combination, gains = coverage.tocsc(), np.diff(coverage.indptr).astype(np.int64)
    covered, picked = np.zeros(coverage.shape[1], bool), []
    while most := gains.max():
        for row in np.flatnonzero(gains == most).tolist():
            if gains[row] == most:
                host.checkpoint()
                own = coverage.indices[coverage.indptr[row] : coverage.indptr[row + 1]]
                new = own[~covered[own]]
                covered[new] = True
                starts = by_combination.indptr[new]
                np.subtract.at(
                    gains, by_combination.indices[ranges(starts, by_combination.indptr[new + 1] - starts)], 1
                )
                picked.append(row)
    return np.array(picked)


def _cover_minimally(host: Host, node: Cover, coverage: csr_array) -> Array:
    from ortools.sat.python.cp_model import CpModel, LinearExpr

    from relix.operators.cp_sat import first_booleans, solve_model

    if coverage.shape[1] > MOST_EXACT_COMBINATIONS:
        raise QueryExecutionError(
            f"COVER EXACT {node.strength} has {coverage.shape[1]:,} combinations to cover, "
            f"and takes {MOST_EXACT_COMBINATIONS:,} at most; use COVER {node.strength}"
        )
    greedy = np.sort(_cover_greedily(host, coverage))
    # A row shows one combination of each choice of columns, so no cover is smaller than the richest choice.
    by_choice = coverage.indices.reshape(coverage.shape[0], -1)
    least = int(np.ptp(by_choice, axis=0).max()) + 1
    if len(greedy) == least:
        return greedy
    model, by_combination = CpModel(), coverage.tocsc()
    taken = [model.new_bool_var("") for _ in range(coverage.shape[0])]
    for rows in np.split(by_combination.indices, by_combination.indptr[1:-1]):
        model.add_bool_or([taken[row] for row in rows.tolist()])
    model.add_linear_constraint(LinearExpr.sum(taken), least, len(greedy) - 1)
    model.minimize(LinearExpr.sum(taken))
    solution = solve_model(model, "COVER EXACT")
    return greedy if solution is None else np.flatnonzero(first_booleans(solution, len(taken)))

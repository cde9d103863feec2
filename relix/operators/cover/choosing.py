"""Choosing among rows that are all at hand."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from relix.algebra.in_engine import Cover
from relix.errors import QueryExecutionError
from relix.operators.arrays import Array, ranges
from relix.operators.cover.combinations import first_of_each, shown_by
from relix.operators.host import Host

MOST_EXACT_COMBINATIONS = 10_000


def chosen_rows(host: Host, node: Cover, columns: Sequence[Array]) -> Array:
    rows = first_of_each(columns)
    if not len(rows) or (node.strength == len(columns) and not node.exact):
        return rows
    shown = shown_by(host, [each[rows] for each in columns], node.strength)
    found: Array = rows[_fewest(host, node, shown) if node.exact else _greedily(host, shown)]
    return found


def _greedily(host: Host, shown: csr_array) -> Array:
    """Gains only fall, so one pass in order over the rows with the greatest makes all the picks of that gain."""
    showing, gains = shown.tocsc(), np.diff(shown.indptr).astype(np.int64)
    covered, picked = np.zeros(shown.shape[1], bool), []
    while most := gains.max():
        for row in np.flatnonzero(gains == most).tolist():
            if gains[row] == most:
                host.checkpoint()
                own = shown.indices[shown.indptr[row] : shown.indptr[row + 1]]
                new = own[~covered[own]]
                covered[new] = True
                starts = showing.indptr[new]
                np.subtract.at(gains, showing.indices[ranges(starts, showing.indptr[new + 1] - starts)], 1)
                picked.append(row)
    return np.array(picked)


def _fewest(host: Host, node: Cover, shown: csr_array) -> Array:
    from ortools.sat.python.cp_model import CpModel, LinearExpr

    from relix.operators.cp_sat import first_booleans, solved

    if shown.shape[1] > MOST_EXACT_COMBINATIONS:
        raise QueryExecutionError(
            f"COVER EXACT {node.strength} has {shown.shape[1]:,} combinations to cover, "
            f"and takes {MOST_EXACT_COMBINATIONS:,} at most; use COVER {node.strength}"
        )
    greedy = np.sort(_greedily(host, shown))
    # A row shows one combination of each choice of columns, so no cover is smaller than the richest choice.
    by_choice = shown.indices.reshape(shown.shape[0], -1)
    least = int(np.ptp(by_choice, axis=0).max()) + 1
    if len(greedy) == least:
        return greedy
    model, showing = CpModel(), shown.tocsc()
    taken = [model.new_bool_var("") for _ in range(shown.shape[0])]
    for rows in np.split(showing.indices, showing.indptr[1:-1]):
        model.add_bool_or([taken[row] for row in rows.tolist()])
    model.add_linear_constraint(LinearExpr.sum(taken), least, len(greedy) - 1)
    model.minimize(LinearExpr.sum(taken))
    solution = solved(model, "COVER EXACT")
    return greedy if solution is None else np.flatnonzero(first_booleans(solution, len(taken)))

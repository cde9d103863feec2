"""Carried numbers of more than 38 digits, which pass through the engine as their source's text."""

from __future__ import annotations

import pyarrow as pa

from relix.errors import QueryExecutionError


def to_number_texts(texts: pa.Array, name: str) -> pa.Array:
    """Converts source text to the display text of its numbers."""
    import pyarrow.compute as pc  # most queries start sooner without it

    if pc.match_substring_regex(texts, "[NI]").true_count:
        raise QueryExecutionError(f"column '{name}' holds NaN or an infinity, which is not an exact number")
    return pc.replace_substring_regex(texts, r"\.0*$|(\.\d*[1-9])0+$", r"\1")

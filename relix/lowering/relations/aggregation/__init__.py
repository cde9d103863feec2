"""Aggregation: takes γ, δ or ∀ with its lowered input, and gives a SELECT."""

"""Filter pushdown: takes a tree and gives one with each conjunct of each σ as far down as it may go."""

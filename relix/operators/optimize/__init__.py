"""OPTIMIZE: takes rows, and gives the best subset or allocation of each group, in exact arithmetic."""

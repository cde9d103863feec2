"""OPTIMIZE, in exact arithmetic."""

"""Lowering: takes operators and functions, and gives typed, portable sqlglot expressions."""

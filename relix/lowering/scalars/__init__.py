"""Scalar lowering: takes values and predicates, and gives portable expressions for their operands' physical types."""

"""Execution on Spark: takes a plan that sends rows there or loops there, and makes its remote temporary tables."""

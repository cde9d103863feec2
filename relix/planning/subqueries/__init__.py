"""Subqueries become joins here, so that nothing below the planner knows of them."""

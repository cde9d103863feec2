"""Subquery unnesting: takes an operator with subqueries and gives joins, so that no later stage knows of them."""

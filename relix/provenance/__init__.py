"""Explanations of a query: takes a bound tree, and gives its contributors, why a row is missing, or its lineage.

What comes out are ordinary trees, which are rewritten, planned and pushed as any other.
"""

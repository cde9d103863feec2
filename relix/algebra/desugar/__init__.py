"""Desugaring: takes short forms, such as BETWEEN and CASE, and gives the plain nodes that they stand for."""

"""COVER: takes rows, and gives a few that cover every combination of values.

Values are numbered in SQL, so a row is an array of small integers.
"""

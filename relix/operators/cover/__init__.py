"""COVER. Values are numbered in SQL, so a row is an array of small integers."""

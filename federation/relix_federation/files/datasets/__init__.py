"""Datasets: a path in; its files, pruned and with the columns that their paths give, out as one file source."""

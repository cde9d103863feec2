"""Introspection: takes an analysed model and gives the `relix.*` relations, the IR report and trees as JSON."""

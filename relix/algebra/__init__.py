"""The tree: its nodes, their types and the one traversal."""

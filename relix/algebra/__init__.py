"""The relational algebra tree: node classes, types and traversals. The parser and the Python API build it; all later
stages read it.
"""

"""CLOSURE, CLUSTER, PATH and TRACE: take edges, and give pairs of nodes, components or routes.

Nodes are numbered in SQL, and searched as arrays of integers.
"""

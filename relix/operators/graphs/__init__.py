"""CLOSURE, CLUSTER, PATH and TRACE. Nodes are numbered in SQL, and searched as arrays of integers."""

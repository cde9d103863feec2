"""Pushdown: takes a plan and gives the largest subtrees that each connection accepts, with their native queries."""

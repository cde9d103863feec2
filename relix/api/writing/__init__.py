"""Writes: takes a relation and a target, and gives the target's writer rows that fit it."""

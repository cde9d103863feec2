"""SOLVE."""

"""Portable queries as MongoDB aggregation pipelines."""

"""Postgres, read through ADBC."""

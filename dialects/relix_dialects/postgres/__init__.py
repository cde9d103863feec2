"""Postgres 15 and later. The SQL assumes a session in UTC with standard string literals."""

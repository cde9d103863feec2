"""The Postgres dialect: portable expressions in, SQL for Postgres 15 and later out. The SQL assumes a session in UTC
with standard string literals.
"""

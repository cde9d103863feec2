"""The MySQL dialect: portable expressions in, SQL for MySQL 8.0.31 and MariaDB 10.6 or later out. The SQL assumes the
session that the connector sets up.

A BOOLEAN is 0 or 1 there, and a DURATION is its count of microseconds.
"""

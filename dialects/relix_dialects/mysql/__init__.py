"""MySQL 8.0.31 and MariaDB 10.6, or later. The SQL assumes the session that `relix_federation.mysql.link` sets up.

A BOOLEAN is 0 or 1 there, and a DURATION is its count of microseconds.
"""

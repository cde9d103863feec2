"""Spark SQL, in a session that has ANSI mode on and is in UTC."""

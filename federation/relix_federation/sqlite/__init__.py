"""SQLite, read through the standard library."""

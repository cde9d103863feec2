"""SQLite, with nothing but its built-in functions."""

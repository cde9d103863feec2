"""The SQLite dialect: portable expressions in, SQL that uses only built-in functions out."""

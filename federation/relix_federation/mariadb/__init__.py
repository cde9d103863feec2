"""MariaDB, which the MySQL backend serves."""

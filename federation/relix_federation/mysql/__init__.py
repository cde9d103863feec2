"""MySQL and MariaDB, read through SQLAlchemy and PyMySQL."""

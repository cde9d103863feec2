"""The MySQL and MariaDB backend: takes SQL and gives Arrow batches, through SQLAlchemy and PyMySQL."""

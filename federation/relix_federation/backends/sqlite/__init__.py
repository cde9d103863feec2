"""The SQLite backend: takes SQL and gives Arrow batches, through the standard library's driver."""

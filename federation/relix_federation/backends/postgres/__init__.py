"""The Postgres backend: takes SQL and gives Arrow batches, through ADBC."""

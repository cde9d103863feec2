"""The generic backend: takes SQL and gives Arrow batches, from any other database that SQLAlchemy reaches."""

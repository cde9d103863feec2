"""The generic backend: takes SQL and gives Arrow batches, from any SQLAlchemy driver or a caller's Engine."""

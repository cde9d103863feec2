"""Reading through SQLAlchemy, for the backends that do: an Engine, an adapter and SQL in, and Arrow batches out."""

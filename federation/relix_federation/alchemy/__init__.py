"""Databases read through SQLAlchemy: any that has a driver, and a caller's own Engine."""

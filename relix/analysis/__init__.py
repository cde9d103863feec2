"""Binding names and checking types, before any row is read."""

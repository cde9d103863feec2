"""Giving types to what arrives: text, JSON and values of another type than the declared one. All of it is SQL."""

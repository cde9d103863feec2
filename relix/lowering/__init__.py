"""Operators and functions as portable SQL that carries types."""

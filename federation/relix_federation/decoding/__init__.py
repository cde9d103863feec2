"""Decoding: text, JSON or values of another type than the declared one in, SQL expressions of resolved types out."""

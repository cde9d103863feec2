"""Connectors and file readers: a native query or a path in, typed columns out."""

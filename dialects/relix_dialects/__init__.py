"""Portable expressions as one backend's SQL or pipeline, or the reason why not. No I/O."""

"""Translations that several dialects share: portable expressions in, parts of a backend's SQL out."""

"""Deciding what each source is sent and what stays here."""

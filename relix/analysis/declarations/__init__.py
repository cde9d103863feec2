"""Declarations: takes a script's statements and gives the symbols that a session's names stand for."""

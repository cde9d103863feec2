"""The lexer: takes text and gives tokens."""

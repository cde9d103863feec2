"""The parser's semantic actions: each function is named for a grammar rule, takes its parts and gives its node."""

"""Name binding: takes a parsed tree and gives one in which each name holds its symbol."""

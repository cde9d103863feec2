"""The parser: takes tokens and gives a tree. relix.lark is the grammar, and `parse` the way in."""

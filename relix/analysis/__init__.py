"""Semantic analysis: parsed statements and trees in; bound, type-checked trees with headings out. No row is read."""

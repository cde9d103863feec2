"""Relational lowering: takes an operator and a SelectBuilder for each input, and gives one for its result."""

"""The clauses of a SELECT: takes each one's syntax, and gives the operators that it stands for."""

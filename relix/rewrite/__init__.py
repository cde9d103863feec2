"""The logical optimizer: takes a bound tree and gives a cheaper one with the same answer, and the rules that fired."""

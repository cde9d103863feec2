"""WHY and `provenance()`: take a plan, and give its rows, each with an annotation in a semiring.

The algebra runs as SQL that carries each row's annotation along.
"""

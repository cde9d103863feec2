"""Annotated evaluation: WHY and `provenance()`. The algebra runs as SQL that carries each row's annotation along."""

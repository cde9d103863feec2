"""Table writes: the writer's contract, and the checks and SQL that the backends' writers share."""

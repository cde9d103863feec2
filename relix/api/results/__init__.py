"""Results: takes a run's Arrow batches and gives rows, streams and printed tables."""

"""The MongoDB backend: takes an aggregation pipeline and gives Arrow batches."""

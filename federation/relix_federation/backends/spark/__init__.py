"""The Spark backend: takes SQL and gives Arrow batches, through Spark Connect."""

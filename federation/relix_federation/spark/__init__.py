"""A Spark cluster, reached through Spark Connect."""

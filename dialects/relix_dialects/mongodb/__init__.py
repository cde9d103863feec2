"""The MongoDB dialect: portable queries in, aggregation pipelines out."""

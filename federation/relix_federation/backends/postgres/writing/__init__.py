"""Writing to Postgres: Arrow batches in; one transaction's statements out."""

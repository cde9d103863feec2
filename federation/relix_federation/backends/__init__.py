"""The database backends, one folder each: a native query in and Arrow batches out, or batches in and a table out."""

"""Python data as a source: takes frames, dicts and tuples, and gives Arrow batches."""

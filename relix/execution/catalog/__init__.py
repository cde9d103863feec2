"""A session's catalog: takes declared connections and files, and gives their connectors and tables."""

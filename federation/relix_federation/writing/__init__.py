"""Writing rows to files and tables, all or nothing."""

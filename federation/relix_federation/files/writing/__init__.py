"""File writers: takes Arrow batches and gives a CSV, JSON, Parquet or xlsx file, all or nothing."""

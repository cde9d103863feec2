"""Writers: take Arrow batches and write them to a file or a table, all or nothing."""

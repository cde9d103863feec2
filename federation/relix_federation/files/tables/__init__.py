"""Table formats: a Delta or an Iceberg table in, through its own library; a dataset out."""

"""Lake writers: Arrow batches in; a partitioned folder, a Delta table or an object out. A failure leaves the old."""

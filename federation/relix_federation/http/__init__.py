"""JSON over HTTP, and files that are fetched."""

"""The relix command."""

"""Rules that improve a tree without changing its answer."""

"""Arrow as connectors use it: its types for ours, the ranges of its times, and batches of bounded size."""

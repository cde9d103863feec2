"""Lowering of dates, times and durations."""

"""Checks: takes a bound tree and gives its errors, its refused mistakes and its lints."""

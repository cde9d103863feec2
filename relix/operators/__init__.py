"""The operators that SQL cannot say. Each is a function from a `Host` and its plan step to a Block."""

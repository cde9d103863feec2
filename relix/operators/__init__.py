"""In-engine operators, which SQL cannot express. Each takes a `Host` and its plan node, and gives a `SelectBuilder`."""

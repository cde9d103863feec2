"""Sessions, relations and builders: what a program calls."""

"""Reading MongoDB collections."""

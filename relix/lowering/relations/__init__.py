"""The relational operators as SELECTs."""

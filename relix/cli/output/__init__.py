"""What the command prints: rows and plans in; tables, text formats and reports out."""

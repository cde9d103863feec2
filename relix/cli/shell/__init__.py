"""The interactive shell: typed statements, expressions, SQL and `:commands` in; tables and reports out."""

"""Local execution: takes the plan nodes that are not pushed and gives DuckDB statements, stage by stage."""

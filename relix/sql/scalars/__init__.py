"""SQL's values: takes typed scalars, and gives the nodes that compute what DuckDB would from them."""

"""The rewrite rules, by family: each takes a node and gives an equivalent one, or None. `optimizer` orders them."""

"""The operator nodes beyond the core algebra of `relations`: aggregates, analytics, subqueries and in-engine ones."""

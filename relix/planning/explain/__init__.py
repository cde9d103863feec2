"""EXPLAIN: takes a placed plan and gives its lines, its JSON and the events of planning."""

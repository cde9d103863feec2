"""The planner: takes an analysed tree and gives an executable plan, with the query that each source is sent."""

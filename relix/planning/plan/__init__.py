"""The plan: its nodes, and the passes that take one and give facts about it, such as column demands and row counts."""

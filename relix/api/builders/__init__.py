"""Expression builders: takes Python calls and operators, and gives the same nodes as text does."""

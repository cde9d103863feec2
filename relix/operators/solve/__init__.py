"""SOLVE: takes rows and equations, and gives the rows with their unknowns filled in."""

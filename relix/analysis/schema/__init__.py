"""Type checking: takes a bound tree and gives each relation's heading and each expression's type, or an error."""

"""Ways to move less data between sources, each chosen by cost. None changes the answer."""

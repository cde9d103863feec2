"""The renderer: takes a tree and gives canonical text that parses back to it. `renderer` is the way in."""

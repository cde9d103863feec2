"""FIX and ITERATE: takes a base and a step, and gives the rows after the last round."""

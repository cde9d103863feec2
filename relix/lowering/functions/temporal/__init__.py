"""The built-in functions of time: each takes lowered arguments and gives a portable expression."""

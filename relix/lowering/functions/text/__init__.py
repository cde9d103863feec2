"""The built-in functions of text: each takes lowered arguments and gives a portable expression."""

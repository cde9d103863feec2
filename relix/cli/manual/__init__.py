"""The manual in a terminal: a topic in; the parts of the pages under docs/ that are about it out, as plain text."""

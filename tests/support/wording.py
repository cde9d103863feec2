"""Messages of Python's that ours quote."""

import re


def in_any_python(text):
    """The text as it is before Python 3.14, which words an impossible date anew."""
    return re.sub(r"day \d+ must be in range .*", "day is out of range for month", text)

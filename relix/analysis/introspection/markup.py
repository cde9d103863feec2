"""Text that is written into HTML or SVG."""

from __future__ import annotations

import html
import re

from relix.algebra.values import escape_controls

# The classes by which MathJax 2 and 3 leave an element's text alone.
NO_MATH = "tex2jax_ignore mathjax_ignore"
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def escape_markup(text: str) -> str:
    """Text that stays text. A `$` is escaped too, for the tools that look for TeX in a page's source."""
    printable = _NOT_IN_XML.sub(lambda found: f"\\u{ord(found[0]):x}", escape_controls(text))
    return html.escape(printable).replace("$", "&#36;")

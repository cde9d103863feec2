"""A bar chart of speed-ups, on a logarithmic scale, as SVG."""

from math import log10
from xml.etree.ElementTree import Element, SubElement, indent, tostring

_WIDTH, _ROW, _TOP = 760, 18, 48
_EVEN, _DECADE = 380, 170  # where 1× is, and how far 10× is from it
_FASTER, _SLOWER = "#2a7f62", "#b5482f"


def speedup_chart(title, speedups):
    """`speedups` has, by name, how many times as fast as its peer Relix was."""
    height = _TOP + _ROW * len(speedups) + 12
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "12"})
    svg.set("viewBox", f"0 0 {_WIDTH} {height}")

    def box(x, y, width, height, fill):
        SubElement(svg, "rect", x=f"{x:.0f}", y=str(y), width=f"{width:.0f}", height=str(height), fill=fill)

    def text(x, y, words, anchor="start"):
        SubElement(svg, "text", {"x": f"{x:.0f}", "y": str(y), "text-anchor": anchor}).text = words

    box(0, 0, _WIDTH, height, "white")
    text(8, 18, title)
    for tick in (0.3, 1, 3, 10, 30, 100):
        x = _EVEN + _DECADE * log10(tick)
        box(x, _TOP - 4, 1, height - _TOP, "#ccc")
        text(x, _TOP - 8, f"{tick}×", "middle")
    for row, (name, speedup) in enumerate(speedups.items()):
        y, length = _TOP + row * _ROW, _DECADE * log10(speedup)
        text(8, y + 11, name)
        box(_EVEN + min(length, 0), y, abs(length), _ROW - 4, _FASTER if speedup >= 1 else _SLOWER)
        text(_EVEN + max(length, 0) + 5, y + 11, f"{speedup:.2f}×")
    indent(svg)
    return tostring(svg, encoding="unicode") + "\n"

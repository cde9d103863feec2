"""Converts NumPy, pandas, `uuid` and buffer values to built-in Python values. Classes are recognised by name, so that
none is imported.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from relix_dialects.temporal_values import with_nanoseconds

_MISSING = ("NaTType", "NAType")
_BUFFERS = (bytearray, memoryview)


def _needs_conversion(cls: type) -> bool:
    return cls.__module__ == "numpy" or cls.__name__ in ("UUID", *_MISSING) or cls in _BUFFERS


def to_python_value(value: Any) -> Any:
    """Converts such a value to its built-in equivalent, and returns any other unchanged."""
    cls = type(value)
    if not _needs_conversion(cls):
        return value
    if cls in _BUFFERS:
        return bytes(value)
    if cls.__module__ != "numpy":
        return None if cls.__name__ in _MISSING else str(value)
    if value.dtype.kind in "mM" and not value.dtype.str.endswith("[D]"):
        # In a finer unit it would come out as a bare integer.
        coarse = value.astype(f"{value.dtype.kind}8[us]")
        if value.dtype.kind == "M" and coarse < value:
            return with_nanoseconds(coarse.tolist(), int((value - coarse).astype("m8[ns]").astype(int)))
        value = coarse
    elif value.dtype.kind == "f":
        # A short float is the double of its shortest text.
        value = value.astype(str).astype(float)
    return value.tolist()


def to_python_values(values: Sequence[Any]) -> Sequence[Any]:
    return list(map(to_python_value, values)) if any(map(_needs_conversion, set(map(type, values)))) else values

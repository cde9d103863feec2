"""The values of NumPy, pandas and `uuid` as Python's own. They are told by name, so that none is imported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_MISSING = ("NaTType", "NAType")


def _stands_in(cls: type) -> bool:
    return cls.__module__ == "numpy" or cls.__name__ in ("UUID", *_MISSING)


def plain_value(value: Any) -> Any:
    """What a value stands for; any other value as it is."""
    cls = type(value)
    if not _stands_in(cls):
        return value
    if cls.__module__ != "numpy":
        return None if cls.__name__ in _MISSING else str(value)
    if value.dtype.kind in "mM" and not value.dtype.str.endswith("[D]"):
        # In a finer unit it would come out as a bare integer.
        value = value.astype(f"{value.dtype.kind}8[us]")
    elif value.dtype.kind == "f":
        # A short float is the double of its shortest text.
        value = value.astype(str).astype(float)
    return value.tolist()


def plain_values(values: Sequence[Any]) -> Sequence[Any]:
    return list(map(plain_value, values)) if any(map(_stands_in, set(map(type, values)))) else values

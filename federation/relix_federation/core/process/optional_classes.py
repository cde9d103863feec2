"""Tests for the classes of libraries that we do not import."""

from __future__ import annotations

import sys


def is_instance_of(value: object, module: str, name: str) -> bool:
    """Whoever has such a value has imported its module. One that another thread is importing may lack the class."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))

"""The function that runs each in-engine operator."""

from __future__ import annotations

from relix.operators.host import Operator

OPERATORS: dict[type, Operator] = {}

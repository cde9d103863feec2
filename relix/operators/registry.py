"""The function that runs each in-engine operator."""

from __future__ import annotations

from relix.algebra.in_engine import Fix, Iterate
from relix.operators.fix import fix
from relix.operators.host import Operator
from relix.operators.iterate import iterate

OPERATORS: dict[type, Operator] = {
    Fix: fix,
    Iterate: iterate,
}

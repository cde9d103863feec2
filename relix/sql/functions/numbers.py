"""SQL's functions of numbers."""

from __future__ import annotations

from relix.algebra.scalars import Scalar
from relix.sql.functions.family import Family
from relix.sql.scalars.operators import arithmetic, quotient
from relix.sql.scalars.typed import call

FAMILY = Family()

for _name in ("Abs", "SIGN", "FLOOR", "SQRT", "LN", "Log10", "Exp", "Sin", "Cos", "Tan", "Asin", "Acos"):
    FAMILY.same_as(_name, _name.lower())
FAMILY.same_as("Ceil", "ceil", "ceiling")
FAMILY.same_as("Atn", "atan")
FAMILY.same_as("Degrees", "degrees")
FAMILY.same_as("Radians", "radians")
FAMILY.same_as("Atan2", "atan2", arity=2)
FAMILY.same_as("Power", "pow", "power", arity=2)
FAMILY.same_as("Mod", "mod", arity=2)
FAMILY.define("pi")(lambda: call("Pi"))
FAMILY.define("random")(lambda: call("RANDOM"))
FAMILY.define("log2")(lambda x: call("Log", 2, x))
FAMILY.define("add")(lambda a, b: arithmetic(a, "+", b))
FAMILY.define("subtract")(lambda a, b: arithmetic(a, "-", b))
FAMILY.define("multiply")(lambda a, b: arithmetic(a, "*", b))
FAMILY.define("divide")(quotient)


@FAMILY.define("log")
def _log(first: Scalar, second: Scalar | None = None) -> Scalar:
    return call("Log", first, second) if second else call("Log10", first)


@FAMILY.define("round")
def _round(value: Scalar, places: Scalar | None = None) -> Scalar:
    return call("Round", value, places) if places else call("Round", value)


@FAMILY.define("trunc")
def _truncate(value: Scalar, places: Scalar | None = None) -> Scalar:
    return call("TRUNC", value, places) if places else call("TRUNC", value)

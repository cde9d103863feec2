"""Choose, NULLIF, LEAST and GREATEST."""

from tests.properties.reference.expressions import Expression, listed
from tests.properties.reference.values import (
    NUMBER,
    RunError,
    UndeterminedError,
    identity,
    kind,
    require_order,
    shared_type,
)


def _call(name, arguments, choices, compute):
    return Expression(f"{name}({listed(arguments)})", shared_type(each.type for each in choices), compute, name)


def _all_values(row, arguments):
    try:
        return [argument(row) for argument in arguments]
    except RunError:
        raise UndeterminedError("beside a NULL, the operand that fails may be skipped") from None


def choose(position, *choices):
    def compute(row):
        number = position(row)
        if number is not None and kind(number) != NUMBER:
            raise RunError("Choose takes a NUMBER")
        return next((choice(row) for n, choice in enumerate(choices, 1) if n == number), None)

    return _call("Choose", (position, *choices), choices, compute)


def null_if(*sides):
    def compute(row):
        value, other = _all_values(row, sides)
        return None if identity(value) == identity(other) else value

    return _call("NULLIF", sides, sides[:1], compute)


def extreme(name, *arguments):
    def compute(row):
        values = _all_values(row, arguments)
        if any(value is None for value in values):
            return None
        require_order(values)
        return min(values) if name == "LEAST" else max(values)

    return _call(name, arguments, arguments, compute)

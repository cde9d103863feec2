"""What the reference's functions take."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from tests.properties.reference.values import ANY, NUMBER, RunError, UndeterminedError, kind

COUNT = "COUNT"  # a NUMBER that is cut to a whole one


@dataclass(frozen=True)
class Function:
    signatures: list[tuple[str, ...]]
    returns: str | int  # a type, or the position of the argument whose type it has
    compute: Callable
    sees_null: bool = False

    def __call__(self, *arguments):
        if not self.sees_null and any(argument is None for argument in arguments):
            if not self._signature(arguments):
                raise UndeterminedError("both a NULL and a wrong type")
            return None
        signature = self._signature(arguments)
        require(signature)
        result = self.compute(*(_count(a) if t == COUNT else a for t, a in zip(signature, arguments, strict=True)))
        return Fraction(result) if type(result) is int else result

    def gives(self, types):
        return types[self.returns] if isinstance(self.returns, int) else self.returns

    def _signature(self, arguments):
        def takes(wanted, value):
            return value is None or wanted == ANY or kind(value) == (NUMBER if wanted == COUNT else wanted)

        fitting = (s for s in self.signatures if len(s) == len(arguments) and all(map(takes, s, arguments)))
        return next(fitting, None)


def require(condition):
    if not condition:
        raise RunError("outside the function's domain")


def _count(number):
    require(-(2**31) <= int(number) < 2**31)
    return int(number)

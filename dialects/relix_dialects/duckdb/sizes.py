"""Size checks for texts and arrays, which DuckDB computes outside its `memory_limit` and cannot be interrupted in.

An operation first works out what its result will take, and asks a function of the engine's for that room.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlglot import exp

from relix_dialects.duckdb.dialect import DuckDB
from relix_dialects.duckdb.storage import type_name
from relix_dialects.duckdb.templates import field_at, let, list_transform, struct
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, MetaKey, facts, is_literal, is_typed, operation, type_of
from relix_dialects.sql import function, number
from relix_dialects.templates import fill
from relix_dialects.types import Converted, Forest, ListOf, MapOf, Mixed, Plain, StructOf, ValueType


@dataclass(eq=False)
class Claimant:
    """An expression that asks for room. Its `operation` is None if it is a column on its way out of DuckDB."""

    operation: type[Expr] | Op | None
    keeps_all: bool = False  # the values of all its vectors, and not only those of the last


# Given the SQL for a row's bytes: the SQL that asks for them, and is TRUE or stops the query.
Reserve = Callable[[Claimant, Expr], Expr]

_CLAIMANT = MetaKey[Claimant]("claimant")
# A value of no more bytes needs no asking: a whole vector of them is half a megabyte.
_SMALL = 256
_DEEPEST_MEASURED = 4
# What is allowed for each element of an array that a lambda makes, since small ones do not ask by themselves.
_MAPPED_ELEMENT = 64

_PADDED = "CAST($b AS DOUBLE) * strlen($c) / greatest(length($c), 1)"
_STEPS = "8 * (CAST($b AS DOUBLE) - CAST($a AS DOUBLE)) / nullif(CAST($c AS DOUBLE), 0)"
# A month counts as 30 days.
_TIME_STEPS = "8 * abs(epoch($b) - epoch($a)) / greatest(abs(epoch($c)), 1e-6)"
_PAIRS = "CAST(strlen($a) AS DOUBLE) * strlen($b)"

# The operations that can give more than their arguments take together, with the bytes of that.
_MULTIPLYING: dict[type[Expr] | Op, str] = {
    Op.REPEAT: "strlen($a) * CAST($b AS DOUBLE)",
    Op.LPAD: _PADDED,
    Op.RPAD: _PADDED,
    Op.REPLACE: "strlen($a) + (strlen($a) - strlen(replace($a, $b, ''))) / greatest(strlen($b), 1) * strlen($c)",
    # A reference to a group takes two characters, and the groups of all the matches are no more than the text.
    Op.REPLACE_MATCHES: """strlen($a) + CAST(strlen($c) AS DOUBLE) * CASE WHEN contains($c, '\\') THEN strlen($a) + 1
        ELSE strlen(regexp_replace($a, $b, 'x', 'gs')) - strlen(regexp_replace($a, $b, '', 'gs')) END""",
    Op.JOIN_TEXTS: "$total + CAST(len($a) AS DOUBLE) * strlen($b)",
    Op.SERIES_THROUGH: _STEPS,
    Op.SERIES_BEFORE: _STEPS,
}
# These give a number, but take a step for each pair of characters. A step counts as a byte.
_QUADRATIC = dict.fromkeys((Op.LEVENSHTEIN, Op.EDIT_SIMILARITY, Op.JARO_WINKLER), _PAIRS)
# The operations whose result can be made ever larger by applying them again.
GROWING: tuple[type[Expr] | Op, ...] = (
    *_MULTIPLYING,
    *(exp.DPipe, Op.CONCAT_WITH, Op.JOIN_BYTES, Op.TO_UTF8, Op.JSON_STRING, Op.FLATTEN, Op.STRFTIME),
)
# A source is not sent these, as nothing would check them there.
UNBOUNDED_IN_SOURCES = (*GROWING, *_QUADRATIC, exp.GroupConcat)
# These copy nothing, or DuckDB counts their memory: they pass a value on, or are aggregates or window functions.
_UNCHECKED = frozenset(
    (
        *(Op.CONVERT, Op.PHYSICAL_CAST, Op.FAIL, Op.TRY, Op.LET, Op.NATIVE, Op.DECODE, Op.PYTHON, Op.STRUCT, Op.FIELD),
        *(Op.ELEMENT, Op.MAP_ELEMENTS, Op.FILTER_ELEMENTS, Op.UNNEST, Op.PAD_EMPTY),
        *(Op.COLLECT, Op.ANY_VALUE, Op.ARG_MAX, Op.ARG_MIN, Op.LAG, Op.LEAD, Op.NTH_VALUE),
        *(Op.FIRST_VALUE, Op.LAST_VALUE, Op.FIRST_KNOWN, Op.LAST_KNOWN),
    )
)


def has_size(type_: ValueType) -> bool:
    """Whether a type's values can be of any size."""
    return any(part in type_name(type_) for part in ("VARCHAR", "BLOB", "[]"))


def size_of(value: Expr, type_: ValueType, depth: int = 0) -> Expr:
    """About the bytes of a value that is cheap to repeat; 0 for NULL."""
    if not has_size(type_):
        return number(0)
    if depth > _DEEPEST_MEASURED:
        return fill("coalesce(strlen(CAST($a AS VARCHAR)), 0)", a=value)
    match type_:
        case Converted() | Forest():
            return size_of(value, type_.stored if isinstance(type_, Converted) else type_.held, depth)
        case MapOf():
            return size_of(value, ListOf(StructOf((("key", Plain.STRING), ("value", type_.value)))), depth)
        case ListOf(element) if has_size(element):
            sizes = list_transform(value, lambda each: size_of(each, element, depth + 1))
            return fill("8 * coalesce(len($a), 0) + coalesce(list_sum($sizes), 0)", a=value, sizes=sizes)
        case ListOf():
            return fill("8 * coalesce(len($a), 0)", a=value)
        case StructOf() | Mixed():
            members = type_.members if isinstance(type_, Mixed) else [each for _, each in type_.fields]
            return _sum([size_of(field_at(value, at), t, depth + 1) for at, t in enumerate(members, 1) if has_size(t)])
    measure = "octet_length" if type_name(type_) == "BLOB" else "strlen"
    return function("coalesce", function(measure, value), number(0))


def _sum(sizes: Sequence[Expr]) -> Expr:
    """A balanced sum, as a long one would be too deep to print."""
    if len(sizes) < 2:
        return sizes[0] if sizes else number(0)
    return fill("$a + $b", a=_sum(sizes[: len(sizes) // 2]), b=_sum(sizes[len(sizes) // 2 :]))


def _after_asking(value: Expr, size: Expr, ask: Callable[[Expr], Expr]) -> Expr:
    template = f"CASE WHEN (CASE WHEN $size > {_SMALL} THEN $granted ELSE true END) THEN $value END"
    return fill(template, size=size, granted=ask(fill("CAST($size AS DOUBLE)", size=size)), value=value)


def check_size(value: Expr, type_: ValueType, ask: Callable[[Expr], Expr]) -> Expr:
    """`value`, once `ask` has granted its bytes."""
    return let(value, lambda bound: _after_asking(bound, size_of(bound, type_), ask))


class SizeChecking(DuckDB):
    """DuckDB's dialect, in which each operation that makes a text or an array first asks for the room."""

    def __init__(self, reserve: Reserve) -> None:
        self._reserve = reserve

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        key, translate = operation(node), super().translate_node
        if key is Op.MAP_ELEMENTS and has_size(type_of(node.expressions[1])):
            return translate(node, self._checked_mapping(node, parts))
        is_infix = key is exp.DPipe
        portable = [node.this, node.expression] if is_infix else node.expressions
        if not _needs_check(node, portable):
            return translate(node, parts)
        given: list[Expr] = [parts["this"], parts["expression"]] if is_infix else parts["expressions"]
        _CLAIMANT.set(node, claimant := Claimant(key))
        # The others are computed once, outside the lambda: DuckDB binds its body twice.
        computed = [at for at, each in enumerate(portable) if not _is_cheap(each)]

        def checked(packed: Expr | None) -> Expr:
            values = [field_at(packed, computed.index(at) + 1) if packed and at in computed else each
                      for at, each in enumerate(given)]  # fmt: skip
            # The check is inside, or DuckDB would compute a large constant before it came to the check.
            first = _after_asking(values[0], _result_size(key, portable, values), partial(self._reserve, claimant))
            own = {"this": first, "expression": values[1]} if is_infix else {"expressions": [first, *values[1:]]}
            return translate(node, {**parts, **own})  # type: ignore[no-any-return]

        return let(struct(**{f"a{at}": given[at] for at in computed}), checked) if computed else checked(None)

    def _checked_mapping(self, node: Expr, parts: dict[str, Any]) -> dict[str, Any]:
        """A lambda is given a vector of elements at a time, and all its results stay."""
        for claimant in filter(None, map(_CLAIMANT.get, node.expressions[1].walk())):
            claimant.keeps_all = True
        elements, body = parts["expressions"]
        ask = partial(self._reserve, Claimant(Op.MAP_ELEMENTS))
        checked = let(elements, lambda a: _after_asking(a, fill(f"{_MAPPED_ELEMENT} * len($a)", a=a), ask))
        return {**parts, "expressions": [checked, body]}


def _is_cheap(argument: Expr) -> bool:
    return is_literal(argument) or operation(argument) in (exp.Column, Op.VARIABLE)


def _needs_check(node: Expr, arguments: Sequence[Expr]) -> bool:
    key = operation(node)
    if key in _MULTIPLYING or key in _QUADRATIC:
        return True
    if key in _UNCHECKED or not (isinstance(key, Op) or key is exp.DPipe) or not is_typed(node):
        return False
    # A constant is computed once, and can only be large if an operation has made it grow.
    is_small = all(map(is_literal, arguments)) if key in GROWING else facts(node).constant
    return not is_small and has_size(type_of(node)) and any(has_size(type_of(each)) for each in arguments)


def _result_size(key: type[Expr] | Op, portable: Sequence[Expr], values: Sequence[Expr]) -> Expr:
    sizes = [
        size_of(value, type_of(each)) for each, value in zip(portable, values, strict=True) if has_size(type_of(each))
    ]
    if key is Op.CONCAT_WITH:
        sizes[0] = fill("$size * $count", size=sizes[0], count=len(values))
    formula = _MULTIPLYING.get(key) or _QUADRATIC.get(key)  # type: ignore[arg-type]
    if formula is _STEPS and type_of(portable[0]) is Plain.TIMESTAMP:
        formula = _TIME_STEPS
    return fill(formula or "$total", total=_sum(sizes), **dict(zip("abc", values, strict=False)))

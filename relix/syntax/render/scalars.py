"""The text of names, values and predicates. A node gives pieces: text, and the nodes that go between it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

from relix.algebra import scalars as s
from relix.algebra.desugar.forms import CAST_SAMPLES, CASTS, is_distinct_from
from relix.algebra.desugar.shorthands import CLOCK_WORDS, AggregateValue, AllColumns, ColumnOrClock
from relix.algebra.intervals import takes_bare_unit
from relix.algebra.node import Node
from relix.algebra.operators.aggregates import KeySet, KeySets
from relix.algebra.operators.subqueries import Exists, OuterColumn, Quantified, ScalarSubquery, Subquery
from relix.algebra.relations import AggregateItem, Item, SortKey
from relix.algebra.scalars import Scalar
from relix.algebra.types import NUMBER
from relix.algebra.values import display
from relix.syntax.lexer.keywords import (
    AGGREGATES,
    EXPRESSION_WORD,
    RESERVED,
    SPELLINGS,
    UNRESERVED_AGGREGATES,
    as_keyword,
)
from relix.syntax.parser.brackets import NEVER_CALLED

Piece: TypeAlias = "str | Node | list[Piece]"

# As a function's name, these would be read as something else.
_NOT_CALLABLE = AGGREGATES | UNRESERVED_AGGREGATES | NEVER_CALLED | {"NOT", "TRUE", "FALSE", "NULL", "BY", "USING"}
# Before an operator's input, a column of one of these names would be read as the start of a subquery or of key sets.
_BEFORE_SUBQUERIES = {"EXISTS", "ANY", "SOME", "ALL", "ROLLUP", "CUBE"}
_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t"})


@dataclass(frozen=True)
class Style:
    """A rendering style. `lean` text has only the brackets that its tree needs: the canonical ones would pass the
    nesting limit.
    """

    ascii: bool
    lean: bool

    def __call__(self, operator: str) -> str:
        return SPELLINGS[operator][0] if self.ascii and operator in SPELLINGS else operator


def alias_text(name: str) -> str:
    """A name where it is given, as an alias is. A reserved word will do there."""
    return name if EXPRESSION_WORD.fullmatch(name) else _quote_name(name)


def name_text(name: str) -> str:
    """A name that refers to a column or relation."""
    return _quote_name(name) if as_keyword(name) in RESERVED else alias_text(name)


def names_text(names: Sequence[str]) -> str:
    return ", ".join(map(name_text, names))


def per_clause(keys: Sequence[str]) -> str:
    return f" PER {names_text(keys)}" if keys else ""


def path_text(parts: Sequence[str]) -> str:
    return ".".join(map(name_text, parts))


def _quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quote_string(text: str, quote: str = '"') -> str:
    return quote + text.translate(_ESCAPES).replace(quote, "\\" + quote) + quote


def join_pieces(pieces: Iterable[Piece], separator: str = ", ") -> list[Piece]:
    return [part for piece in pieces for part in (separator, piece)][1:]


def parenthesise(piece: Piece, needed: bool = True) -> Piece:
    return ["(", piece, ")"] if needed else piece


def as_value(scalar: Scalar) -> Piece:
    return parenthesise(scalar, isinstance(scalar, s.Predicate))


def values(scalars: Iterable[Scalar]) -> list[Piece]:
    return join_pieces(map(as_value, scalars))


def scalar_pieces(node: Node, style: Style) -> Piece:
    match node:
        case OuterColumn(parts=parts):
            return path_text(parts)
        case s.Ref((name,)) | s.Argument(name) if as_keyword(name) in _BEFORE_SUBQUERIES:
            return _quote_name(name)
        case s.Call((name,), arguments) if as_keyword(name) in _BEFORE_SUBQUERIES:
            return [_quote_name(name), "(", values(arguments), ")"]
        case s.Ref((name,)) if name in CLOCK_WORDS and not (node.span and node.span.text[node.span.start] != "`"):
            return _quote_name(name)
        case AllColumns(qualifier):
            return f"{path_text(qualifier)}.*" if qualifier else "*"
        case AggregateValue(inner) | ColumnOrClock(inner):
            return inner
        case s.Ref(parts):
            return path_text(parts)
        case s.Literal():
            return _literal(node, style)
        case s.Parameter(name):
            return "$" + name
        case s.Argument(name):
            return name_text(name)
        case s.Arithmetic(left, operator, right):
            level = _precedence(node)
            return [
                parenthesise(left, _precedence(left) < level),
                f" {operator} ",
                parenthesise(right, _precedence(right) <= level),
            ]
        case s.Negate(s.Negate() as operand) if style.lean:
            return ["- ", operand]
        case s.Collate(operand, collation):
            return [parenthesise(operand, _precedence(operand) < _precedence(node)), f" COLLATE {collation}"]
        case s.Negate(operand):
            return ["-", parenthesise(operand, _precedence(operand) <= _precedence(node))]
        case s.Call((called,), (value, s.Literal(Decimal()), s.Literal(str(size)))) if _is_cast(node):
            return [called, "(", as_value(value), f" AS {size})"]
        case s.Call((called,), (value, s.Literal() as sample, *format)) if _is_cast(node):
            return [called, "(", as_value(value), f" AS {sample.type.name}", " FORMAT " * len(format), *format, ")"]
        case s.Call(parts, arguments):
            called = (_quote_name if as_keyword(parts[0]) in _NOT_CALLABLE else alias_text)(parts[0])
            inside = join_pieces(arguments) if style.lean else values(arguments)
            match arguments:
                case s.Ref((name,)) | s.Argument(name), *_ if takes_bare_unit(parts, len(arguments), name):
                    inside[0] = _quote_name(name)
            return [".".join([called, *map(alias_text, parts[1:])]), "(", inside, ")"]
        case s.ArrayValue(elements):
            return ["[", values(elements), "]"]
        case s.StructValue(names, members):
            entries: list[Piece] = [[name_text(n), ": ", as_value(v)] for n, v in zip(names, members, strict=True)]
            return ["{", join_pieces(entries), "}"]
        case Subquery(relation=relation) if not isinstance(node, s.Predicate):
            return parenthesise(relation)
        case Item(value, alias):
            return [as_value(value), _alias(alias, style)]
        case AggregateItem(function, arguments, alias, distinct, order, where):
            inside = ["DISTINCT " * distinct, values(arguments) or "*", " ORDER BY " * bool(order), join_pieces(order)]
            return [
                function,
                parenthesise(inside),
                [" FILTER (WHERE ", where, ")"] if where else "",
                _alias(alias, style),
            ]
        case KeySets(form, listed_parts):
            return [form, " ", parenthesise(join_pieces(listed_parts))]
        case KeySet(keys):
            return parenthesise(join_pieces(keys))
        case SortKey(value, descending, nulls_first):
            return [as_value(value), " DESC" * descending, " NULLS FIRST" * nulls_first]
    return _predicate_pieces(node, style)


_SIZE = re.compile(r"INTEGER|DOUBLE|DECIMAL\([0-9]+, [0-9]+\)")


def _is_cast(call: s.Call) -> bool:
    sample, *format = call.arguments[1:]
    is_written = len(format) < 2 and all(isinstance(each, s.Literal) and type(each.value) is str for each in format)
    if is_written and format and sample == CAST_SAMPLES[NUMBER]:
        is_written = isinstance(format[0], s.Literal) and bool(_SIZE.fullmatch(str(format[0].value)))
    return call.parts[0] in CASTS and sample in CAST_SAMPLES.values() and is_written


def _predicate_pieces(predicate: Node, style: Style) -> Piece:
    match predicate:
        case s.Compare(s.Call(_, (left, right)), _, s.Literal(wanted)) if is_distinct_from(predicate):
            return [as_value(left), " IS DISTINCT FROM " if wanted else " IS NOT DISTINCT FROM ", as_value(right)]
        case s.Compare(left, operator, right):
            # A bare ⊥ here would make it the null predicate.
            is_null = operator in ("=", "≠") and right == s.Literal(None)
            return [as_value(left), f" {style(operator)} ", parenthesise(as_value(right), is_null)]
        case s.IsNull(operand, negated):
            return [as_value(operand), f" {style('≠' if negated else '=')} {style('⊥')}"]
        case s.In(operand, members, negated):
            return [as_value(operand), f" {style('∉' if negated else '∈')} {{", values(members), "}"]
        case s.InArray(operand, array, negated):
            # A struct's brace here would open a set.
            enclosed = parenthesise(
                array, isinstance(array, s.StructValue | s.Arithmetic | s.Predicate | ScalarSubquery)
            )
            return [as_value(operand), f" {style('∉' if negated else '∈')} ", enclosed]
        case s.Like(operand, pattern, negated, escape):
            escaping: list[Piece] = [" ESCAPE ", s.Literal(escape)] if escape else []
            return [as_value(operand), " NOT LIKE " if negated else " LIKE ", as_value(pattern), *escaping]
        case Exists(relation=relation):
            return ["EXISTS ", parenthesise(relation)]
        case Quantified(relation=relation, operand=operand, operator=operator, every=every):
            membership = {("=", False): "∈", ("≠", True): "∉"}.get((operator, every))
            sign = style(membership) if membership else f"{style(operator)} {'ALL' if every else 'ANY'}"
            return [as_value(operand), f" {sign} ", parenthesise(relation)]
        case s.Not(operand):
            enclosed = parenthesise(operand, not style.lean or isinstance(operand, s.Connective))
            return ["NOT " if style.ascii else "¬", enclosed]
    assert isinstance(predicate, s.Connective), predicate
    operator = f" {style('∧' if isinstance(predicate, s.And) else '∨')} "
    if style.lean:
        return join_pieces(
            (parenthesise(term, isinstance(term, s.Or | type(predicate))) for term in predicate.terms), operator
        )
    return nest_left(list(predicate.terms), operator)


def nest_left(operands: list[Piece], operator: str) -> Piece:
    """`((a) op (b)) op (c)`"""
    rest: list[Piece] = [[")", operator, "(", operand, ")"] for operand in operands[1:]]
    return ["(" * len(rest), operands[0], rest]


def _precedence(scalar: Scalar) -> int:
    if isinstance(scalar, s.Arithmetic):
        return 1 if scalar.operator in "+-" else 2
    return 0 if isinstance(scalar, s.Predicate) else 3 if isinstance(scalar, s.Negate) else 4


def _alias(alias: str | None, style: Style) -> str:
    return "" if alias is None else f" {style('→')} {alias_text(alias)}"


def _literal(literal: s.Literal, style: Style) -> str:
    match literal.value:
        case None:
            return style("⊥")
        case bool():
            return display(literal.value)
        case str():
            return quote_string(literal.value)
        case bytes():
            return f"X'{literal.value.hex()}'"
        case Decimal():
            return literal.text or format(literal.value, "f")
    return f"{literal.type.name} '{display(literal.value)}'"

"""Type checking of scalar expressions and predicates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from relix.algebra.desugar.shorthands import AggregateValue
from relix.algebra.heading import Heading
from relix.algebra.node import children_of, fold
from relix.algebra.operators.subqueries import OuterColumn, Quantified, Subquery
from relix.algebra.relations import TableDef
from relix.algebra.scalars import (
    Argument,
    Arithmetic,
    ArrayValue,
    Call,
    Collate,
    Compare,
    Connective,
    In,
    InArray,
    Like,
    Literal,
    Negate,
    Not,
    Parameter,
    Predicate,
    Ref,
    Scalar,
    ScalarDef,
    StructValue,
)
from relix.algebra.symbols import Function
from relix.algebra.types import (
    ANY,
    ARITHMETIC,
    BINARY,
    BOOLEAN,
    DATE,
    DURATION,
    INSTANTS,
    NUMBER,
    READ_FROM_TEXT,
    STRING,
    TEMPORAL,
    TIMESTAMP,
    TIMESTAMPTZ,
    ArrayType,
    ScalarType,
    StructType,
    Type,
    common_type_or_any,
    operand_coercions,
)
from relix.algebra.values import parse_value
from relix.analysis.schema.column_resolution import comes_from_relation, resolve
from relix.errors import AnalysisError, Span, a_or_an, locate_errors

NULL = Literal(None)


def type_of(scalar: Scalar, heading: Heading) -> Type:
    """Checks a bound expression against the heading that it reads, and gives its type."""
    if isinstance(scalar, Ref):
        return resolve(scalar, heading).type
    return fold(scalar, lambda each, parts: type_from_parts(each, parts, heading), _typed_parts)


def _typed_parts(scalar: Scalar) -> Sequence[Scalar]:
    if isinstance(scalar, Subquery) and not scalar.is_bound:
        raise misplaced_subquery_error(scalar)
    if isinstance(scalar, AggregateValue):
        message = f"the aggregate {scalar.aggregate.function} can only stand in an item of γ, and in no other aggregate"
        raise AnalysisError(message, scalar.span, "compute it in a γ, then use its column in a π or σ above")
    return children_of(scalar)


def misplaced_subquery_error(subquery: Subquery) -> AnalysisError:
    hint = "compute it in a π below, and use that column"
    return AnalysisError("a subquery may only stand in an item of π or in the condition of σ", subquery.span, hint)


def check_condition(scalar: Scalar, heading: Heading) -> None:
    type_of(scalar, heading)
    _require_predicate(scalar)


def type_from_parts(scalar: Scalar, parts: list[Type], heading: Heading) -> Type:
    """The type of one node, given those of its children."""
    match scalar:
        case Collate():
            message = "COLLATE stands only in a comparison, BETWEEN or LIKE, before ∈, or on a key of a sort or a γ"
            raise AnalysisError(message, scalar.span)
        case Ref():
            return resolve(scalar, heading).type
        case Literal() | Argument():
            return scalar.type
        case Parameter():
            return parts[0] if parts else ANY
        case Arithmetic():
            return _arithmetic(scalar, *parts)
        case Negate():
            if parts[0] not in (NUMBER, DURATION, STRING, ANY):
                raise AnalysisError(f"cannot negate {a_or_an(parts[0])}", scalar.span)
            return DURATION if parts[0] is STRING else parts[0]
        case Call():
            return _call(scalar, parts)
        case Subquery():
            return _subquery(scalar, parts, heading)
        case ArrayValue():
            return ArrayType(
                common_type_or_any(t for each, t in zip(scalar.elements, parts, strict=True) if each != NULL)
            )
        case StructValue():
            if repeated := first_repeated(scalar.names):
                raise AnalysisError(f"the struct has two fields called '{repeated}'", scalar.span)
            return StructType(tuple(zip(scalar.names, parts, strict=True)))
    _check_predicate(scalar, parts)
    return BOOLEAN


def _subquery(subquery: Subquery, parts: list[Type], heading: Heading) -> Type:
    assert isinstance(subquery.source, TableDef), "the tree is not bound"
    # This keeps a rewrite from moving it to where its text would mean something else.
    for parameter, given in zip(subquery.source.parameters, subquery.arguments, strict=True):
        if isinstance(parameter, OuterColumn) and not isinstance(given, OuterColumn):
            written = Ref(parameter.parts)
            if given != written or not comes_from_relation(written, heading):
                raise AnalysisError(f"the row around this subquery has no {'.'.join(written.parts)}", subquery.span)
    if isinstance(subquery, Quantified):
        _refuse_null([subquery.operand], subquery.span)
        check_comparable(parts[-1], subquery.operator, subquery.column_type, subquery.span)
    return BOOLEAN if isinstance(subquery, Predicate) else subquery.column_type


def _refuse_null(sides: Sequence[Scalar], span: Span | None) -> None:
    if NULL in sides:
        raise AnalysisError("a comparison with NULL is never true", span, "write `x = ⊥` or `x ≠ ⊥`")


def first_repeated(names: Sequence[str]) -> str | None:
    seen: set[str] = set()
    for name in names:
        if name.lower() in seen:
            return name
        seen.add(name.lower())
    return None


def _require_predicate(scalar: Scalar) -> None:
    if not isinstance(scalar, Predicate):
        raise AnalysisError("a value is not a condition", scalar.span, "compare it, as in `flag = true`")


def _check_predicate(predicate: Scalar, parts: list[Type]) -> None:
    match predicate:
        case Compare():
            _refuse_null((predicate.left, predicate.right), predicate.span)
            check_comparable(parts[0], predicate.operator, parts[1], predicate.span)
            _require_hexadecimal((predicate.left, predicate.right), parts)
        case In():
            _require_hexadecimal(predicate.members, parts[:1])
            for member in set(parts[1:]):
                check_comparable(parts[0], "=", member, predicate.span)
        case InArray():
            if isinstance(parts[1], ArrayType):
                check_comparable(parts[0], "=", parts[1].element, predicate.span)
            elif parts[1] is not ANY:
                raise AnalysisError(f"∈ needs a set in braces or an array, not {a_or_an(parts[1])}", predicate.span)
        case Like():
            if wrong := next((each for each in parts if each not in (STRING, ANY)), None):
                raise AnalysisError(f"LIKE needs strings, not {a_or_an(wrong)}", predicate.span)
        case Not():
            _require_predicate(predicate.operand)
        case Connective():
            for conjunct in predicate.terms:
                _require_predicate(conjunct)


def _require_hexadecimal(operands: Iterable[Scalar], types: Sequence[Type]) -> None:
    """Text is compared with bytes as hexadecimal. SQL would take the text's own bytes, so any other is a mistake."""
    for each in operands if BINARY in types else ():
        if isinstance(each, Literal) and isinstance(each.value, str):
            try:
                parse_value(BINARY, each.value)
            except ValueError:
                hint = "write bytes as X'00ff', or use TO_UTF8 for those of a text"
                raise AnalysisError(f"'{each.value}' is not hexadecimal, so it is no binary", each.span, hint) from None


def check_comparable(left: Type, operator: str, right: Type, span: Span | None) -> None:
    sides = {left, right}
    if ANY in sides:
        return
    if not isinstance(left, ScalarType) and type(left) is type(right):
        if operator not in ("=", "≠"):
            raise AnalysisError(f"{a_or_an(left)} has no order, so {operator} does not apply", span)
    elif left != right and sides != {*INSTANTS} and not (STRING in sides and sides & READ_FROM_TEXT):
        hint = None
        if sides == {NUMBER, STRING}:
            hint = "text is never a number: drop the quotes, or convert one side with CDbl or CStr"
        elif sides == {DATE, TIMESTAMP}:
            hint = "convert one side with to_date or to_timestamp"
        raise AnalysisError(f"cannot compare {a_or_an(left)} with {a_or_an(right)}", span, hint)


def _arithmetic(scalar: Arithmetic, left: Type, right: Type) -> Type:
    operator, sides = scalar.operator, (left, right)
    lefts, rights = ((NUMBER, STRING, BINARY, *TEMPORAL) if side is ANY else (side,) for side in sides)
    results = {ARITHMETIC[a, operator, b] for x in lefts for y in rights for a, b in operand_coercions(x, operator, y)}
    if not results:
        hint = None
        if NUMBER in sides and (DATE in sides or TIMESTAMP in sides):
            hint = "use a duration, such as DURATION 'P1D'"
        elif NUMBER in sides and STRING in sides:
            hint = "convert one side with CDbl or CStr"
        raise AnalysisError(f"cannot compute {left} {operator} {right}", scalar.span, hint)
    if ANY not in sides:
        return common_type_or_any(results)
    if STRING in sides and operator == "+":
        return STRING
    return NUMBER if set(sides) <= {ANY, NUMBER} else ANY


def _call(call: Call, given: list[Type]) -> Type:
    function = call.function
    assert function is not None, "the tree is not bound"
    if isinstance(function, ScalarDef):
        check_arguments(function, call.arguments, given, call.span)
        return function.returns
    signature = function.signature(len(given))
    if signature is None:
        raise AnalysisError(f"{function.name} takes {_arity(function)}, not {len(given)}", call.span)
    at_offset = [
        function.reads_clock(takes) and type_ is TIMESTAMPTZ for type_, takes in zip(given, signature, strict=True)
    ]
    given = [TIMESTAMP if reads_clock else type_ for type_, reads_clock in zip(given, at_offset, strict=True)]
    for argument, type_, takes in zip(call.arguments, given, signature, strict=True):
        if takes and type_ is not ANY and type_ not in takes:
            hint = "convert the text with to_date or to_timestamp" if type_ is STRING and TIMESTAMP in takes else None
            wanted = " or ".join(map(str, takes))
            raise AnalysisError(
                f"{function.name} needs a {wanted}, not {a_or_an(type_)}", argument.span or call.span, hint
            )
    result = function.returns
    if callable(result):
        with locate_errors(call.span):
            result = result(
                [None if each == NULL else type_ for each, type_ in zip(call.arguments, given, strict=True)]
            )
    return TIMESTAMPTZ if result is TIMESTAMP and any(at_offset) else result


def check_number(type_: Type, what: str, span: Span | None) -> None:
    if type_ not in (NUMBER, ANY):
        raise AnalysisError(f"{what} must be a number, not {a_or_an(type_)}", span)


def check_arguments(
    function: ScalarDef | TableDef, arguments: Sequence[Scalar], given: Sequence[Type], span: Span | None
) -> None:
    if len(given) != len(function.parameters):
        raise AnalysisError(f"{function.name} takes {_count(len(function.parameters))}, not {len(given)}", span)
    for parameter, argument, type_ in zip(function.parameters, arguments, given, strict=True):
        if ANY not in (type_, parameter.type) and type_ != parameter.type:
            message = f"{function.name} needs a {parameter.type} for '{parameter.name}', not {a_or_an(type_)}"
            raise AnalysisError(message, argument.span or span)


def _arity(function: Function) -> str:
    fewest, most = function.arity
    if most is None:
        return f"{_count(fewest)} or more"
    return _count(most) if fewest == most else f"{fewest} to {_count(most)}"


def _count(arguments: int) -> str:
    return "1 argument" if arguments == 1 else f"{arguments} arguments"

"""Expressions built with Python's operators. They make the same nodes as text does."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from relix.algebra import scalars as s
from relix.algebra.desugar import forms, predicates
from relix.algebra.desugar.shorthands import AggregateValue
from relix.algebra.operators.subqueries import Quantified
from relix.algebra.relations import AggregateItem, Distinct, Item, Rel
from relix.api import habits
from relix.api.builders.aggregates import AggregateMethods
from relix.errors import AnalysisError
from relix.lowering.functions import FUNCTIONS
from relix.syntax.parser.parse import parse_scalar
from relix.syntax.render.renderer import render
from relix_federation.python.python_values import to_python_value


class Expression(AggregateMethods["Aggregation"]):
    """A value or a predicate over one row. A Python value beside it is always a constant, never a name."""

    __slots__ = ("node",)

    def __init__(self, node: s.Scalar) -> None:
        self.node = node

    def __repr__(self) -> str:
        return render(self.node)

    def __bool__(self) -> NoReturn:
        raise ExpressionHasNoTruth(f"`{self!r}` has no truth value in Python; use & | ~ in place of and, or, not")

    __hash__ = None  # type: ignore[assignment]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            call = {name: f'fn("{FUNCTIONS[name].name}", col("a"), …)'} if name in FUNCTIONS else {}
            return habits.missing_attribute(self, name, call | habits.EXPRESSION)

    def __add__(self, other: object) -> Expression:
        return Expression(s.Arithmetic(self.node, "+", node_of(other)))

    def __radd__(self, other: object) -> Expression:
        return lit(other) + self

    def __sub__(self, other: object) -> Expression:
        return Expression(s.Arithmetic(self.node, "-", node_of(other)))

    def __rsub__(self, other: object) -> Expression:
        return lit(other) - self

    def __mul__(self, other: object) -> Expression:
        return Expression(s.Arithmetic(self.node, "*", node_of(other)))

    def __rmul__(self, other: object) -> Expression:
        return lit(other) * self

    def __truediv__(self, other: object) -> Expression:
        return Expression(s.Arithmetic(self.node, "/", node_of(other)))

    def __rtruediv__(self, other: object) -> Expression:
        return lit(other) / self

    def __mod__(self, other: object) -> Expression:
        return fn("Mod", self, other)

    def __rmod__(self, other: object) -> Expression:
        return fn("Mod", other, self)

    def __neg__(self) -> Expression:
        return Expression(s.Negate(self.node))

    def _compare(self, operator: str, other: object) -> Expression:
        right = node_of(other)
        if right == s.Literal(None) and operator in "=≠":
            return Expression(s.IsNull(self.node, negated=operator == "≠"))
        return Expression(s.Compare(self.node, operator, right))

    def __eq__(self, other: object) -> Expression:  # type: ignore[override]
        return self._compare("=", other)

    def __ne__(self, other: object) -> Expression:  # type: ignore[override]
        return self._compare("≠", other)

    def __lt__(self, other: object) -> Expression:
        return self._compare("<", other)

    def __le__(self, other: object) -> Expression:
        return self._compare("≤", other)

    def __gt__(self, other: object) -> Expression:
        return self._compare(">", other)

    def __ge__(self, other: object) -> Expression:
        return self._compare("≥", other)

    def __and__(self, other: object) -> Expression:
        return Expression(s.And((self.node, node_of(other))))

    def __rand__(self, other: object) -> Expression:
        return lit(other) & self

    def __or__(self, other: object) -> Expression:
        return Expression(s.Or((self.node, node_of(other))))

    def __ror__(self, other: object) -> Expression:
        return lit(other) | self

    def __invert__(self) -> Expression:
        return Expression(s.Not(self.node))

    def is_null(self) -> Expression:
        """Whether the value is NULL; never UNKNOWN."""
        return Expression(s.IsNull(self.node))

    def is_not_null(self) -> Expression:
        """Whether the value is not NULL; never UNKNOWN."""
        return Expression(s.IsNull(self.node, negated=True))

    def is_distinct_from(self, other: object) -> Expression:
        """Like `!=`, but two NULLs are the same, and a NULL differs from any value; never UNKNOWN."""
        return Expression(forms.distinct_from(self.node, node_of(other)))

    def cast(self, type: object, strict: bool = True, format: str | None = None) -> Expression:
        """The value as a "NUMBER", "STRING", "BINARY", "BOOLEAN", "DECIMAL(9, 2)", "DATE", "TIME" or "TIMESTAMP".

        What does not convert is an error if `strict`, and else NULL. `format`, such as "%d/%m/%Y", reads a date.
        """
        return Expression(forms.cast(self.node, str(type), strict, format))

    def collate(self, collation: str) -> Expression:
        """The text as it compares, sorts or groups under "BINARY", "NOCASE" or a locale such as "en-US"."""
        return Expression(forms.collate(self.node, str(collation)))

    def is_in(self, *members: Any) -> Expression:
        """Whether the value equals a member, given one by one, as one collection, or as a one-column Relation."""
        if len(members) == 1 and isinstance(tree := getattr(members[0], "node", None), Rel):
            # A bare name in brackets would read as a column.
            return Expression(Quantified(tree if tree.inputs else Distinct(tree), self.node, "=", every=False))
        if len(members) == 1 and isinstance(members[0], Iterable) and not isinstance(members[0], str | bytes | dict):
            members = tuple(members[0])
        return Expression(s.In(self.node, tuple(map(node_of, members))))

    def between(self, low: object, high: object) -> Expression:
        """Whether the value lies from `low` to `high`, both included."""
        return Expression(predicates.between(self.node, node_of(low), node_of(high)))

    def matches(self, pattern: object, ignore_case: bool = False) -> Expression:
        """Whether a regular expression matches somewhere in the text."""
        return Expression(predicates.matches(self.node, node_of(pattern), ignore_case, negated=False))

    def like(self, pattern: object, escape: str | None = None) -> Expression:
        """Whether the whole text matches a pattern, in which `%` is any run and `_` one character.

        The character after an `escape` stands for itself.
        """
        if escape is not None and not (isinstance(escape, str) and len(escape) == 1):
            raise AnalysisError(f"the escape must be one character, not {escape!r}")
        return Expression(s.Like(self.node, node_of(pattern), escape=escape))

    def ilike(self, pattern: object, escape: str | None = None) -> Expression:
        """`like`, ignoring case."""
        return self.collate("NOCASE").like(pattern, escape)

    def __getitem__(self, position: object) -> Expression:
        """An array's element, counted from 1, or from the end if negative. NULL where there is none."""
        if position == 0 if isinstance(position, int) else isinstance(position, slice | str):
            raise AnalysisError(f"an element is counted from 1, or from -1 at the end, not by {position!r}")
        return fn("ELEMENT", self, position)

    # Otherwise Python would iterate through `__getitem__`, without end.
    __iter__ = None

    def alias(self, name: str) -> Named:
        """Names the column that this becomes."""
        return Named(Item(self.node, check_name(name)))

    def asc(self, nulls_first: bool = False) -> Ordering:
        """An ascending sort key."""
        return asc(self, nulls_first)

    def desc(self, nulls_first: bool = False) -> Ordering:
        """A descending sort key."""
        return desc(self, nulls_first)

    def _aggregate(self, function: str, *arguments: object) -> Aggregation:
        return Aggregation(AggregateItem(function, tuple(map(node_of, arguments))))


class Choice(Expression):
    """CASE: the value of the first condition that is true. Without `otherwise`, it is NULL if none is."""

    __slots__ = ("_branches",)

    def __init__(self, branches: tuple[tuple[s.Scalar, s.Scalar], ...]) -> None:
        super().__init__(forms.switch(branches, None))
        self._branches = branches

    def when(self, test: str | Expression, value: object) -> Choice:
        """One more branch, for the rows that met no condition so far."""
        return Choice(self._branches + when(test, value)._branches)

    def otherwise(self, value: object) -> Expression:
        """The value for the rows that meet no condition."""
        return Expression(forms.switch(self._branches, node_of(value)))


class ExpressionHasNoTruth(AnalysisError, TypeError):
    """Raised by `bool(expression)`, which `and`, `or`, `not` and chained comparisons call."""


class Named:
    """An expression with its column's name."""

    def __init__(self, node: Item) -> None:
        self.node = node

    def __repr__(self) -> str:
        return render(self.node)


def _on_value(method: str) -> Callable[..., Expression]:
    """An operator of `Expression`, for an aggregate."""
    return lambda aggregate, *other: getattr(aggregate._value(), method)(*other)


class Aggregation:
    """An aggregate, for `Relation.aggregate` or `Relation.window`. In the first, it may be part of an expression."""

    def __init__(self, node: AggregateItem, order: tuple[object, ...] = ()) -> None:
        self.node = node
        # Like any sort keys, these are only read once the relation's columns are known.
        self._order = order

    def __repr__(self) -> str:
        return render(self.node) + (f" ORDER BY {', '.join(map(str, self._order))}" if self._order else "")

    def alias(self, name: str) -> Aggregation:
        """Names the column that this becomes."""
        return Aggregation(self.node.replace(alias=check_name(name)), self._order)

    def distinct(self) -> Aggregation:
        """DISTINCT: reads only the first of each set of same values."""
        return Aggregation(self.node.replace(distinct=True), self._order)

    def filter(self, test: str | Expression) -> Aggregation:
        """FILTER: reads only the rows for which `test` is true."""
        tests = [self.node.where] if self.node.where else []
        return Aggregation(self.node.replace(where=s.conjunction([*tests, _predicate_of(test)])), self._order)

    def order_by(self, key: str | Expression | Ordering, *more: str | Expression | Ordering) -> Aggregation:
        """ORDER BY, for `collect`, `string_agg` and `mode`: first sorts the group's rows."""
        return Aggregation(self.node, (key, *more))

    def __le__(self, limit: object) -> Constraint:
        return Constraint(self, "<=", limit)

    def __ge__(self, limit: object) -> Constraint:
        return Constraint(self, ">=", limit)

    def __eq__(self, limit: object) -> Constraint:  # type: ignore[override]
        return Constraint(self, "=", limit)

    def _value(self) -> Expression:
        if self._order or self.node.alias:
            raise _not_a_value_error(self)
        return Expression(AggregateValue(self.node))

    __lt__, __gt__, __neg__ = map(_on_value, ("__lt__", "__gt__", "__neg__"))
    __ne__ = _on_value("__ne__")  # type: ignore[assignment]
    __add__, __sub__, __mul__ = map(_on_value, ("__add__", "__sub__", "__mul__"))
    __radd__, __rsub__, __rmul__ = map(_on_value, ("__radd__", "__rsub__", "__rmul__"))
    __truediv__, __rtruediv__ = map(_on_value, ("__truediv__", "__rtruediv__"))
    __mod__, __rmod__ = map(_on_value, ("__mod__", "__rmod__"))


@dataclass(frozen=True, eq=False)
class Constraint:
    """A constraint for `Relation.optimize`, such as `col("weight").sum() <= 12`."""

    total: Aggregation
    sign: str
    limit: object
    keys: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"{self.total!r} {self.sign} {self.limit!r}" + f" FOR EACH {', '.join(self.keys)}" * bool(self.keys)

    def for_each(self, key: str, *more: str) -> Constraint:
        """FOR EACH: the constraint holds in each group of these columns."""
        return Constraint(self.total, self.sign, self.limit, (*self.keys, *map(check_name, (key, *more))))

    def alias(self, name: str) -> Named:
        """Names the column that this comparison becomes, as a result of `Relation.aggregate`."""
        return lit(self).alias(name)

    def __bool__(self) -> bool:
        raise ExpressionHasNoTruth(f"`{self!r}` is a constraint, and has no truth", hint="give each one in a list")


class Ordering:
    """A sort key. One made from text is only read once the relation's columns are known."""

    def __init__(self, value: str | Expression, descending: bool, nulls_first: bool) -> None:
        self.value = value
        self.descending = descending
        self.nulls_first = nulls_first

    def __repr__(self) -> str:
        return f"{self.value} {'DESC' if self.descending else 'ASC'}{' NULLS FIRST' * self.nulls_first}"


def check_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or "\n" in name or "\r" in name:
        raise AnalysisError(f"{name!r} cannot be a name: a name is text, on one line and not blank")
    return name


def _not_a_value_error(part: object) -> AnalysisError:
    aggregated = isinstance(part, Aggregation | Constraint)
    hint = "give the aggregate an alias in aggregate(), then use that column" if aggregated else None
    return AnalysisError(f"`{part!r}` is not a value: what has an alias or an order must stand alone", hint=hint)


def node_of(value: object) -> s.Scalar:
    if isinstance(value, Aggregation):
        return value._value().node
    if isinstance(value, Constraint):
        if value.keys:
            raise AnalysisError(f"`{value!r}` is not a value", hint="for_each is for the constraints of optimize()")
        return value.total._value()._compare({"<=": "≤", ">=": "≥"}.get(value.sign, "="), value.limit).node
    if isinstance(value, Named | Ordering):
        raise _not_a_value_error(value)
    return value.node if isinstance(value, Expression) else s.constant(to_python_value(value))


def col(name: str) -> Expression:
    """A column: `col("amount")`, `col("Orders.amount")` or `col("address.city")`."""
    if check_name(name).startswith("`") and name.endswith("`") and isinstance(ref := parse_scalar(name), s.Ref):
        return Expression(ref)
    parts = name.split(".")
    return Expression(s.Ref(tuple(parts) if all(part.strip() for part in parts) else (name,)))


def lit(value: object) -> Expression:
    """A constant. A float stands for its shortest text, and a datetime without a zone is in UTC."""
    return Expression(node_of(value))


def fn(name: str, *arguments: object) -> Expression:
    """A function's call. Arguments are expressions or Python values."""
    return Expression(s.Call(tuple(check_name(name).split(".")), tuple(map(node_of, arguments))))


def when(test: str | Expression, value: object) -> Choice:
    """CASE: `when(test, a).when(other, b).otherwise(c)`. `test` may be Relix text; a Python value is a constant."""
    return Choice(((_predicate_of(test), node_of(value)),))


def _predicate_of(test: str | Expression) -> s.Scalar:
    return parse_scalar(test) if isinstance(test, str) else node_of(test)


def asc(key: str | Expression, nulls_first: bool = False) -> Ordering:
    """An ascending sort key. NULLs come last, unless `nulls_first`."""
    return Ordering(key, False, bool(nulls_first))


def desc(key: str | Expression, nulls_first: bool = False) -> Ordering:
    """A descending sort key. NULLs come last, unless `nulls_first`."""
    return Ordering(key, True, bool(nulls_first))


def count() -> Aggregation:
    """`COUNT(*)`."""
    return Aggregation(AggregateItem("COUNT", ()))

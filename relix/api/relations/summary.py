"""The tree of `describe()`: one γ over the relation, whose single row is then turned into a row for each column."""

from __future__ import annotations

from collections.abc import Callable

from relix.algebra.operators.analytics import Unpivot
from relix.algebra.relations import Aggregate, AggregateItem, Item, Project, Rel, Sort, SortKey, Unnest
from relix.algebra.scalars import Arithmetic, ArrayValue, Literal, Ref, Scalar
from relix.algebra.types import ANY, NUMBER, ScalarType, Type
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError
from relix.planning.plan.calls import built_in

_COLUMNS = ("column", "type", "nulls", "distinct", "min", "max", "mean")
# Values of different types have no order, so an ANY column has the extremes of the first of these that it holds.
_ORDERED_TYPES = ("number", "timestamptz", "timestamp", "date", "time", "duration", "string", "boolean", "binary")


class _Aggregates:
    """The aggregates of one γ, each computed once."""

    def __init__(self) -> None:
        self._names: dict[AggregateItem, str] = {}

    def __call__(self, function: str, *arguments: Scalar, distinct: bool = False) -> Ref:
        item = AggregateItem(function, arguments, distinct=distinct)
        name = f"{'distinct' if distinct else function.lower()}_{len(self._names)}"
        return Ref((self._names.setdefault(item, name),))

    def over(self, source: Rel, *keys: Scalar) -> Aggregate:
        items = tuple(item.replace(alias=name) for item, name in self._names.items())
        return Aggregate(source, tuple(map(Item, keys)), items)


def summarize(source: Rel) -> Rel:
    heading, aggregates = heading_of(source), _Aggregates()
    if heading.open:
        # Its columns are only known once it is read.
        name = Ref(("field",))
        row = _statistics(name, Ref(("value",)), ANY, aggregates)
        grouped = aggregates.over(Unpivot(source, (), "field", "value"), name)
        return Project(Sort(grouped, (SortKey(name),)), tuple(map(Item, row, _COLUMNS)))
    if not heading.columns:
        raise AnalysisError("describe needs a column, but this relation has none")
    rows = [_statistics(Literal(each.name), Ref((each.name,)), each.type, aggregates) for each in heading.columns]
    # An array for each statistic is far less SQL than a struct for each column, whose types would all differ.
    arrays = Project(aggregates.over(source), tuple(map(Item, map(ArrayValue, zip(*rows, strict=True)), _COLUMNS)))
    first, place = _COLUMNS[0], Ref(("place",))
    ordered = Sort(Unnest(arrays, first, ordinality="place"), (SortKey(place),))
    others = (Item(built_in("ELEMENT", Ref((name,)), place), name) for name in _COLUMNS[1:])
    return Project(ordered, (Item(Ref((first,))), *others))


def _statistics(name: Scalar, value: Ref, type_: Type, aggregate: Callable[..., Ref]) -> tuple[Scalar, ...]:
    def of_type(wanted: str) -> Scalar:
        return built_in("OfType", value, Literal(wanted))

    def extreme(function: str) -> Scalar:
        if type_ is ANY:
            return built_in("Coalesce", *(aggregate(function, of_type(each)) for each in _ORDERED_TYPES))
        return aggregate(function, value) if isinstance(type_, ScalarType) else Literal(None)

    numbers = value if type_ is NUMBER else of_type("number") if type_ is ANY else None
    return (
        name,
        Literal(str(type_)),
        Arithmetic(aggregate("COUNT"), "-", aggregate("COUNT", value)),
        aggregate("COUNT", value, distinct=True),
        extreme("MIN"),
        extreme("MAX"),
        aggregate("AVG", numbers) if numbers else Literal(None),
    )

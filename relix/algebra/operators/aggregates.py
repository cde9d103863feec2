"""Aggregate functions' names and arities, and γ with grouping sets."""

from __future__ import annotations

from collections.abc import Sequence

from relix.algebra.node import Node, node
from relix.algebra.relations import Aggregate, AggregateItem, Grouped, Item, Rel
from relix.algebra.scalars import Call, Ref, Scalar
from relix.errors import Span

SPREADS = ("STDDEV", "STDDEV_SAMP", "STDDEV_POP", "VARIANCE", "VAR_SAMP", "VAR_POP")
PERCENTILES = ("PERCENTILE_CONT", "PERCENTILE_DISC")

# How many arguments each takes. COUNT(*) has none, and GROUPING any number.
ARITIES = {
    **dict.fromkeys(("COUNT", "SUM", "AVG", "MIN", "MAX", "COLLECT", *SPREADS), 1),
    **dict.fromkeys(("MEDIAN", "MODE", "BOOL_AND", "BOOL_OR", "GROUPING"), 1),
    **dict.fromkeys(("ARGMAX", "ARGMIN", *PERCENTILES, "STRING_AGG"), 2),
}
SYNONYMS = {
    "ARRAY_AGG": "COLLECT",
    "STATS_MODE": "MODE",
    "EVERY": "BOOL_AND",
    "GROUP_CONCAT": "STRING_AGG",
    "LISTAGG": "STRING_AGG",
    "GROUPING_ID": "GROUPING",
}


def aggregate_error(item: AggregateItem) -> str | None:
    """The error message for a malformed aggregate call, or None. It does not depend on the input."""
    function, given, wanted = item.function, len(item.arguments), ARITIES[item.function]
    if function == "GROUPING" and not given:
        return "GROUPING needs a key"
    if given != wanted and function != ("GROUPING" if given else "COUNT"):
        return f"{function} takes {wanted} argument{'s' * (wanted > 1)}, not {given}"
    if item.distinct and (not given or function in ("ARGMAX", "ARGMIN", *PERCENTILES, "MODE", "GROUPING")):
        return f"{function}{'' if given else '(*)'} takes no DISTINCT"
    if item.order and function not in ("COLLECT", "STRING_AGG", "MODE"):
        return f"{function} takes no ORDER BY; only COLLECT, STRING_AGG and MODE do"
    if item.where and function == "GROUPING":
        return f"{function} takes no FILTER"
    return None


@node
class KeySet(Node):
    keys: tuple[Item, ...]


@node
class KeySets(Node):
    """A ROLLUP or a CUBE, of keys; or GROUPING SETS, of sets."""

    form: str
    parts: tuple[Item | KeySet, ...]

    @property
    def keys(self) -> list[Item]:
        return [key for part in self.parts for key in (part.keys if isinstance(part, KeySet) else (part,))]


@node
class GroupingSets(Grouped):
    """A γ with grouping sets. It is not an `Aggregate`, whose rewrite rules do not hold for it."""

    keys: tuple[Item | KeySets, ...]
    aggregates: tuple[AggregateItem, ...]


def keys_in(elements: Sequence[Item | KeySets]) -> list[Item]:
    return [key for each in elements for key in (each.keys if isinstance(each, KeySets) else (each,))]


def build_aggregate(
    source: Rel, elements: Sequence[Item | KeySets], aggregates: Sequence[AggregateItem], span: Span | None = None
) -> Rel:
    """A γ. Where GROUPING names a key's column, it gets the key's expression, so that all of a γ reads the input."""
    keys = keys_in(elements)
    items = tuple(_with_key_values(each, keys) if each.function == "GROUPING" else each for each in aggregates)
    if any(isinstance(each, KeySets) for each in elements):
        return GroupingSets(source, tuple(elements), items, span=span)
    return Aggregate(source, tuple(keys), items, span=span)


def _with_key_values(item: AggregateItem, keys: Sequence[Item]) -> AggregateItem:
    def column(key: Item) -> str:
        return key.alias or (key.value.parts[-1] if isinstance(key.value, Ref | Call) else "group")

    def value(argument: Scalar) -> Scalar:
        if not isinstance(argument, Ref) or len(argument.parts) > 1:
            return argument
        name = argument.parts[0].lower()
        if any(isinstance(key.value, Ref) and ".".join(key.value.parts).lower() == name for key in keys):
            return argument
        return next((key.value for key in keys if column(key).lower() == name), argument)

    arguments = tuple(map(value, item.arguments))
    if arguments[:1] != item.arguments[:1] and isinstance(first := item.arguments[0], Ref):
        item = item.replace(alias=item.alias or f"grouping_{first.parts[0]}")
    return item.replace(arguments=arguments)

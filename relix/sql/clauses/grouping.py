"""GROUP BY: the γ of a SELECT, and how the expressions above it read its keys and aggregates."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from relix.algebra.node import postorder
from relix.algebra.operators.aggregates import KeySet, KeySets, build_aggregate
from relix.algebra.operators.subqueries import OuterColumn
from relix.algebra.relations import AggregateItem, Item, Rel, Rename
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.types import NUMBER
from relix.analysis.schema.column_names import aggregate_name
from relix.analysis.schema.grouping_keys import MAX_CUBE_KEYS
from relix.errors import AnalysisError, Span
from relix.sql.calls import AGGREGATES, has_aggregate, read_call
from relix.sql.clauses.aggregates import aggregate, reference_to_aggregate, without_subqueries
from relix.sql.clauses.ordering import Output, position_in, varies
from relix.sql.clauses.windows import Windows
from relix.sql.context import Context
from relix.sql.expressions import expand_alias, name_parts, names_alias, translate
from relix.sql.functions import nested
from relix.sql.parsing import (
    Syntax,
    alias_of,
    allow_only,
    function_name,
    parts_outside_subqueries,
    span_of,
    unsupported,
    without_brackets,
)
from relix.sql.scalars.typed import is_double, reads_row, reference_to, type_of, typed
from relix.sql.scope import Scope, unused_name
from relix.sql.steps import Bind, Steps

# An item of a SELECT list: its syntax, or a column that a `*` stands for.
Selected = Syntax | Output


class Grouping:
    """A γ that gains aggregates as the expressions above it are translated. `below` is the context of its input."""

    def __init__(self, below: Context, items: Sequence[Selected]) -> None:
        self._below, self._items = below, items
        self._inputs = Steps(below.scope, {name.lower() for name in below.scope.heading.names})
        self._windows = Windows(self._inputs, ())
        self.steps = Steps(Scope(), set())
        self._keys: dict[Scalar, Item] = {}
        self._kinds: set[type] = set()
        self._elements: list[Item | KeySets] = []
        self._aggregates: dict[AggregateItem, Ref] = {}
        self._qualifier = unused_name("grouped", below.scope.qualifiers)
        self._is_correlated = False

    def context(self) -> Context:
        """That of the expressions above the γ."""
        scope = replace(self._below.scope, regroup=self._for_subquery, reserved=frozenset([self._qualifier.lower()]))
        return replace(self._below, scope=scope, group_key=self._find_key, aggregate=self._aggregate)

    def apply(self, rows: Rel, bind: Bind) -> Rel:
        items = [item.replace(alias=ref.parts[0]) for item, ref in self._aggregates.items()]
        items = [
            each.replace(alias=None) if each.alias == aggregate_name(each.replace(alias=None)) else each
            for each in items
        ]
        if not items and not self._keys:
            items = [AggregateItem("COUNT", (), self.steps.name("count"))]
        rows = bind(build_aggregate(self._inputs.apply(rows, bind), self._elements, items))
        return bind(Rename(rows, self._qualifier)) if self._is_correlated else rows

    # ── The clause

    def read(self, clause: Syntax) -> None:
        allow_only(clause, "expressions", "all")
        if clause.args.get("all"):
            for item in self._items:
                if isinstance(item, Output) or _is_plain_item(item, self._below):
                    self._elements.append(self._key_of_item(item))
        for each in clause.expressions:
            self._elements += self._read_element(each)
        self._elements = [
            each
            for at, each in enumerate(self._elements)
            if isinstance(each, KeySets) or each not in self._elements[:at]
        ]

    def _read_element(self, syntax: Syntax) -> Sequence[Item | KeySets]:
        if not isinstance(syntax, exp.Rollup | exp.Cube | exp.GroupingSets):
            return self._read_keys(syntax)
        if not isinstance(syntax, exp.GroupingSets):
            units = [self._read_keys(each) for each in syntax.expressions]
            if units and all(len(each) == 1 for each in units):
                return [KeySets(syntax.key.upper(), tuple(each[0] for each in units))]
        return [KeySets("GROUPING SETS", tuple(KeySet(tuple(each)) for each in self._read_sets(syntax)))]

    def _read_sets(self, syntax: Syntax) -> list[list[Item]]:
        if isinstance(syntax, exp.GroupingSets):
            return [found for each in syntax.expressions for found in self._read_sets(each)]
        if not isinstance(syntax, exp.Rollup | exp.Cube):
            return [self._read_keys(syntax)]
        units = [self._read_keys(each) for each in syntax.expressions]
        if not units or (isinstance(syntax, exp.Cube) and len(units) > MAX_CUBE_KEYS):
            raise unsupported(f"{syntax.key.upper()} with {len(units)} keys", syntax)
        if isinstance(syntax, exp.Rollup):
            chosen = [units[:size] for size in range(len(units), -1, -1)]
        else:
            chosen = [list(itertools.compress(units, kept)) for kept in itertools.product((1, 0), repeat=len(units))]
        return [[key for unit in each for key in unit] for each in chosen]

    def _read_keys(self, syntax: Syntax) -> list[Item]:
        if isinstance(syntax := without_brackets(syntax), exp.Tuple):
            return [key for each in syntax.expressions for key in self._read_keys(each)]
        if (position := position_in(syntax, len(self._items), "GROUP BY")) is not None:
            return [self._key_of_item(self._items[position])]
        if isinstance(syntax, exp.Column) and names_alias(name_parts(syntax), self._below):
            return [self._key_of_item(self._below.aliases[syntax.name.lower()])]
        return [self._key_of_item(syntax)]

    def _key_of_item(self, item: Selected) -> Item:
        if isinstance(item, Output):
            value, stem = item.value, item.name
        else:
            syntax = without_brackets(item.unalias())
            value = translate(syntax, replace(self._below, clause="GROUP BY"))
            stem = value.parts[-1] if isinstance(value, Ref) else alias_of(item.unalias()) or "key"
            self._kinds.add(type(syntax))
        if value not in self._keys:
            name, held = self.steps.name(stem), self._inputs.without_subqueries(value)
            self._keys[value] = Item(held, None if isinstance(held, Ref) and held.parts[-1] == name else name)
        return self._keys[value]

    # ── The expressions above

    def key_for(self, value: Scalar, span: Span | None) -> Scalar:
        """The column of the γ that holds a value of its input."""
        if (key := self._column_of(value)) is None:
            name = value.parts[-1] if isinstance(value, Ref) else "this"
            hint = "add it to GROUP BY, or write any_value(…) around it"
            raise AnalysisError(f"'{name}' is neither in GROUP BY nor in an aggregate", span, hint)
        return key

    def _column_of(self, value: Scalar) -> Ref | None:
        if (key := self._keys.get(value)) is None:
            return None
        assert key.alias or isinstance(key.value, Ref)
        return reference_to(key.alias or key.value.parts[-1], value)  # type: ignore[attr-defined]

    def _find_key(self, syntax: Syntax, context: Context) -> Scalar | None:
        below = replace(self._below, aliases=context.aliases)
        if isinstance(syntax, exp.Column) and not isinstance(syntax.this, exp.Star):
            return self._find_column(syntax, context)
        # A constant is only a key as a whole item, where a grouping set may make it NULL.
        is_item = isinstance(syntax.parent, exp.Select | exp.Alias)
        if type(syntax) not in self._kinds or not _is_plain(syntax, below):
            return None
        value = translate(syntax, below)
        return self._column_of(value) if is_item or reads_row(value) else None

    def _find_column(self, syntax: exp.Column, context: Context) -> Scalar | None:
        parts, span, scope = name_parts(syntax), span_of(syntax), self._below.scope
        if names_alias(parts, context):
            return None
        value = scope.resolve(parts, span)
        if any(isinstance(each, OuterColumn) for each in postorder(value)):
            return value
        if value in self._keys:
            return self.key_for(value, span)
        if len(parts) == 1 and parts[0].lower() in context.aliases and context.clause in ("HAVING", "QUALIFY"):
            return expand_alias(parts[0], context)
        found = scope.find(parts, span)
        assert found
        return nested.field(self.key_for(scope.reference(found[0]), span), found[1])

    def _for_subquery(self, value: Scalar, span: Span | None) -> Scalar:
        key = self.key_for(value, span)
        assert isinstance(key, Ref)
        self._is_correlated = True
        return typed(Ref((self._qualifier, *key.parts)), type_of(key), is_double(key))

    def _aggregate(self, syntax: Syntax, context: Context) -> Scalar:
        written = read_call(syntax)
        below = replace(self._below, clause="another aggregate", aliases=context.aliases)
        if AGGREGATES[written.name] != "GROUPING":
            return aggregate(written, below, lambda item: self._summarise(item, alias_of(syntax)), self._find_least)
        values = [translate(each, below) for each in written.arguments]
        if not values or any(each not in self._keys for each in values):
            raise AnalysisError("GROUPING takes expressions of GROUP BY")
        item = AggregateItem("GROUPING", tuple(self._keys[each].value for each in values))
        if item not in self._aggregates:
            self._aggregates[item] = typed(Ref((self.steps.name(alias_of(syntax) or "grouping"),)), NUMBER)
        return self._aggregates[item]

    def _find_least(self, value: Scalar) -> Scalar:
        """Among the rows that agree on the keys which every grouping set has."""
        keys = [each.value for each in self._elements if not isinstance(each, KeySets) and varies(each.value)]
        return self._windows.least(value, tuple(dict.fromkeys(map(self._inputs.column, keys))))

    def _summarise(self, item: AggregateItem, alias: str | None) -> Scalar:
        item = without_subqueries(item, self._inputs)
        if item not in self._aggregates:
            self._aggregates[item] = reference_to_aggregate(self.steps.name(alias or aggregate_name(item)), item)
        return self._aggregates[item]


def _is_plain(syntax: Syntax, context: Context) -> bool:
    """Whether an expression can be computed from one row, through the aliases that it uses too."""
    for part in parts_outside_subqueries(syntax):
        if isinstance(part, exp.Column) and names_alias(name_parts(part), context):
            others = {name: each for name, each in context.aliases.items() if name != part.name.lower()}
            if not _is_plain(context.aliases[part.name.lower()], replace(context, aliases=others)):
                return False
        elif isinstance(part, exp.Window) or function_name(part) == "unnest":
            return False
    return not has_aggregate(syntax)


def _is_plain_item(item: Syntax, context: Context) -> bool:
    """Whether GROUP BY ALL takes an item as a key."""
    return _is_plain(item, context) and any(isinstance(each, exp.Column) for each in item.walk())

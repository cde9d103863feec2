"""MongoDB: a stack of SELECTs over one collection becomes one pipeline.

Until they are grouped, documents keep their stored fields, and only the last stage names the results c0, c1, … Nothing
is renamed before a filter, so indexes serve it, and the connector can tell which field a result came from.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from sqlglot import exp

from relix_dialects.dialect import Declined, Dialect, Memo, Translations
from relix_dialects.expansion import MOST_GROWTH
from relix_dialects.limits import Limits, Measure
from relix_dialects.mongodb import nested
from relix_dialects.mongodb.expressions import (
    Condition,
    Scalar,
    combine,
    expression_of,
    finish_expression,
    predicate_of,
    require_sendable,
)
from relix_dialects.mongodb.fields import FAILS, WORKING, Field
from relix_dialects.mongodb.grouping import group
from relix_dialects.mongodb.notation import Json, call_text, text_bytes
from relix_dialects.mongodb.scalars import SCALARS
from relix_dialects.mongodb.sorting import SortKey, prefilter_top_n, sort
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, constant_of, operation, stored_column, type_of, walk_scope
from relix_dialects.stored import StoredColumn
from relix_dialects.types import Converted, ListOf, Plain, StructOf, ValueType

_MOST_INLINED = 2000
_AGGREGATES = (exp.Count, exp.Sum, exp.Min, exp.Max)


@dataclass(frozen=True)
class Pipeline:
    collection: str
    stages: tuple[Json, ...] = ()
    results: Mapping[str, Scalar] = field(default_factory=dict)
    has_working_name: bool = False  # among the stored fields that it reads
    # The nodes of each result, with those of the SELECTs below written out; and of all of them, each counted once.
    inlined: Mapping[str, int] = field(default_factory=dict)
    written: int = 0


class MongoDialect(Dialect):
    name: ClassVar[str] = "MongoDB"
    translations: ClassVar[Translations] = SCALARS
    # Well within its 1,000 stages, and its 16 MB for a command, whose BSON is longer than its text.
    limits: ClassVar[Limits] = {Measure.STAGES: 500, Measure.BYTES: 6_000_000}

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        return _physical_type(column.type, label)

    def measured(self) -> Dialect:
        return _NeverFailing()

    def translate(self, root: Expr, memo: Memo) -> list[Json]:
        """All the stages of a whole query."""
        pipeline = self._pipeline(root, memo)
        results = {f"c{i}": _result(pipeline.results[each.alias]) for i, each in enumerate(root.expressions)}
        return [*pipeline.stages, {"$project": {"_id": 0, **results}}]

    def measurer(self) -> Callable[[list[Json]], Mapping[Measure, int]]:
        lengths: dict[int, tuple[int, Json]] = {}  # with the stage, so that the id stays its own

        def measure(stages: list[Json]) -> dict[Measure, int]:
            lengths.update({id(each): (text_bytes(each), each) for each in stages if id(each) not in lengths})
            return {
                Measure.STAGES: len(stages),
                Measure.SORTS: sum("$sort" in each or "$group" in each for each in stages),
                Measure.BYTES: sum(lengths[id(each)][0] for each in stages),
            }

        return measure

    def text(self, query: Expr, memo: Memo) -> str:
        return call_text(self._pipeline(query, memo).collection, self.translate(query, memo))

    def _pipeline(self, query: Expr, memo: Memo) -> Pipeline:
        ctes = {cte.alias: cte.this for cte in query.ctes} if isinstance(query, exp.Select) else {}
        selects: list[Expr] = []
        while not isinstance(query, exp.Table) and id(query) not in memo:
            selects.append(query)
            query = _input_of(query, ctes)
        pipeline: Pipeline = Pipeline(query.name) if isinstance(query, exp.Table) else memo[id(query)][1]
        for select in reversed(selects):
            pipeline = self._extend(pipeline, select)
            memo[id(select)] = select, pipeline
        return pipeline

    def _extend(self, inner: Pipeline, select: Expr) -> Pipeline:
        clauses = select.args
        values = [each.this for each in select.expressions]
        keys = clauses["group"].expressions if clauses.get("group") else []
        order = clauses["order"].expressions if clauses.get("order") else []
        nodes = list(walk_scope([*values, *order, *keys, *filter(None, map(clauses.get, ("where", "having")))]))
        # What each node is in the documents that the stages so far give.
        terms = _columns(nodes, inner)
        taken = inner.has_working_name or any(WORKING.match(c.name) for c in map(stored_column, nodes) if c)
        stages = list(inner.stages)
        stages += self._match(clauses.get("where"), terms, _has_only_filters(stages))
        structs = (self._translate_scalar(each.expressions[0], terms) for each in nodes if operation(each) == Op.FIELD)
        stages += nested.require_documents(dict.fromkeys(each for each in structs if isinstance(each, Field)))
        stages += self._unwind(nodes, terms, len(stages) + 1)
        aggregates = [each for each in nodes if isinstance(each, _AGGREGATES)]
        if keys or aggregates:
            stages += self._group(keys, aggregates, terms)
            stages += self._match(clauses.get("having"), terms, indexed=False)
        if clauses.get("distinct"):
            stages += self._group(values, [], terms)
        offset, count = (int(constant_of(c.expression)) if (c := clauses.get(k)) else None for k in ("offset", "limit"))
        if order:
            by = [
                SortKey(self._translate_scalar(each.this, terms), type_of(each.this), bool(each.args["desc"]))
                for each in order
            ]
            if count and _has_only_filters(stages):
                stages = prefilter_top_n(inner.collection, stages, by, count + (offset or 0))
            stages += sort(by)
        if offset:
            stages.append({"$skip": offset})
        if count is not None:
            stages.append({"$limit": count} if count else {"$match": {"$expr": False}})  # $limit refuses 0
        if taken and any("$set" in stage for stage in stages):
            raise Declined("a field has a name that the pipeline needs for its own")
        results = {each.alias: self._translate_scalar(each.this, terms) for each in select.expressions}
        inlined = {each.alias: _inlined_size(each.this, inner) for each in select.expressions}
        written = inner.written + len(nodes)
        if max(inlined.values()) > max(_MOST_INLINED, MOST_GROWTH * written):
            raise Declined("MongoDB would compute a column again for each of its many uses")
        return Pipeline(inner.collection, tuple(stages), results, taken, inlined, written)

    def _translate_scalar(self, scalar: Expr, terms: Memo) -> Scalar:
        term: Scalar = super().translate(scalar, terms)
        return term

    def _match(self, clause: Expr | None, terms: Memo, indexed: bool) -> list[Json]:
        if clause is None:
            return []
        predicates = clause.this.expressions if isinstance(clause.this, exp.And) else [clause.this]
        return [
            _match([predicate_of(self._translate_scalar(predicate, terms)).holds for predicate in predicates], indexed)
        ]

    def _unwind(self, nodes: Sequence[Expr], terms: Memo, number: int) -> list[Json]:
        """The stages of a μ, if there is one. Its element and position are added to `terms`."""
        spread = [each for each in nodes if operation(each) in (Op.UNNEST, Op.UNNEST_POSITIONS)]
        if not spread:
            return []
        array = spread[0].expressions[0]
        type_, padded = type_of(array), operation(array) == Op.PAD_EMPTY
        if not isinstance(type_, Converted) or any(each.expressions[0] is not array for each in spread):
            raise Declined("MongoDB unnests only a stored array")
        stored = self._translate_scalar(array.expressions[0] if padded else array, terms)
        stages, element, position = nested.unwind(stored, type_.parts[0], padded, number)
        terms.update({id(each): (each, element if operation(each) == Op.UNNEST else position) for each in spread})
        return stages

    def _group(self, keys: Sequence[Expr], aggregates: Sequence[Expr], terms: Memo) -> list[Json]:
        """The stages of a γ or δ. Only its keys and aggregates are left in `terms`."""
        stages, results = group(
            [(self._translate_scalar(key, terms), type_of(key)) for key in keys],
            [
                (each, None if isinstance(each.this, exp.Star) else self._translate_scalar(each.this, terms))
                for each in aggregates
            ],
        )
        terms.clear()
        terms.update({id(node): (node, term) for node, term in zip((*keys, *aggregates), results, strict=True)})
        return stages


class _NeverFailing(MongoDialect):
    """Sends nothing that a stored value could stop, so that Relix reads such values itself."""

    def translate(self, root: Expr, memo: Memo) -> list[Json]:
        stages = super().translate(root, memo)
        pending: list[Json] = [stages]
        while pending:
            part = pending.pop()
            if isinstance(part, dict) and FAILS in part:
                raise Declined("a field may hold a value that MongoDB cannot compute on exactly")
            pending += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        return stages


def _physical_type(declared: ValueType, label: str) -> ValueType:
    match declared:
        case ListOf():
            return Converted(Plain.ANY, declared, label, (_physical_type(declared.element, label),))
        case StructOf():
            parts = tuple(_physical_type(each, f"field '{name}' of {label}") for name, each in declared.fields)
            return Converted(Plain.ANY, declared, label, parts)
    return Converted(Plain.STRING, declared, label) if declared is Plain.DURATION else declared


def _input_of(query: Expr, ctes: dict[str, Expr]) -> Expr:
    """The query, or the collection's Table, that a SELECT reads. A CTE that it reads is taken from `ctes`."""
    if not isinstance(query, exp.Select) or not query.args.get("from_") or query.args.get("joins"):
        raise Declined("a MongoDB pipeline reads one collection")
    source: Expr = query.args["from_"].this
    return ctes.pop(source.name, source) if isinstance(source, exp.Table) else source.this


def _columns(nodes: Sequence[Expr], inner: Pipeline) -> Memo:
    terms: Memo = {}
    for node in nodes:
        if isinstance(node, exp.Exists | exp.Window):
            raise Declined("MongoDB is sent no joins or windows")
        if isinstance(node, exp.Column):
            stored = stored_column(node)
            terms[id(node)] = node, Field(stored.name, type_of(node)) if stored else inner.results[node.name]
    return terms


def _inlined_size(value: Expr, inner: Pipeline) -> int:
    return sum(inner.inlined.get(each.name, 1) if type(each) is exp.Column else 1 for each in value.walk())


def _has_only_filters(stages: Sequence[Json]) -> bool:
    """Whether an index could still serve the next stage."""
    return all("$match" in stage for stage in stages)


def _match(conditions: list[Condition], indexed: bool) -> Json:
    filters = [each.indexable for each in conditions if each.suffices or (indexed and each.indexable is not None)]
    require_sendable(filters)
    if exact := [each.expression for each in conditions if not each.suffices]:
        filters.append({"$expr": finish_expression(combine("$and", exact))})
    return {"$match": combine("$and", filters)}


def _result(term: Scalar) -> Json:
    if isinstance(term, Field):
        return term.raw
    value = finish_expression(expression_of(term))
    # In $project, a bare number or boolean would keep or drop a field, and a bare path would pass for a stored one.
    return value if isinstance(value, dict) and "$ifNull" in value else {"$ifNull": [value, None]}


MONGODB = MongoDialect()

"""MongoDB: a stack of SELECTs that only filter, cut and choose columns becomes one pipeline.

Documents keep their stored form until the last stage, which names the results c0, c1, … Nothing is renamed before a
filter, so indexes serve it, and the connector can tell which field a result came from.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from sqlglot import exp

from relix_dialects.dialect import Declined, Dialect, Memo, Spellings
from relix_dialects.mongodb.fields import Field, with_readings
from relix_dialects.mongodb.notation import Json, call_text
from relix_dialects.mongodb.scalars import SCALARS
from relix_dialects.mongodb.terms import Condition, Term, expression_of, joined, test_of
from relix_dialects.portable import Expr, constant_of, stored_column, type_of
from relix_dialects.stored import StoredColumn
from relix_dialects.types import Converted, Plain, ValueType

# Each is well within the server's own limit.
_MOST_STAGES = 500
_DEEPEST = 70
_MOST_BYTES = 1_000_000

_TAKEN_CLAUSES = {"expressions", "from_", "where", "limit", "offset", "with_"}
_CLAUSE_NAMES = {"joins": "joins", "group": "groups", "having": "groups", "distinct": "δ", "order": "sorts"}


@dataclass(frozen=True)
class Pipeline:
    collection: str
    stages: tuple[Json, ...] = ()
    results: Mapping[str, Term] = field(default_factory=dict)


class MongoDialect(Dialect):
    name: ClassVar[str] = "MongoDB"
    spellings: ClassVar[Spellings] = SCALARS

    def reads_as(self, column: StoredColumn, declared: ValueType | None, label: str) -> ValueType:
        if column.type is Plain.DURATION:
            return Converted(Plain.STRING, column.type, label)
        return column.type if isinstance(column.type, Plain) else Converted(Plain.ANY, column.type, label)

    def spell(self, root: Expr, memo: Memo) -> list[Json]:
        """All the stages of a whole query."""
        pipeline = self._pipeline(root, memo)
        results = {
            f"c{i}": _result(pipeline.results[each.alias], type_of(each.this))
            for i, each in enumerate(root.expressions)
        }
        return [*pipeline.stages, {"$project": {"_id": 0, **results}}]

    def text(self, query: Expr, memo: Memo) -> str:
        return call_text(self._pipeline(query, memo).collection, self.spell(query, memo))

    def _pipeline(self, query: Expr, memo: Memo) -> Pipeline:
        ctes = {cte.alias: cte.this for cte in query.ctes} if isinstance(query, exp.Select) else {}
        selects: list[Expr] = []
        while not isinstance(query, exp.Table) and id(query) not in memo:
            selects.append(query)
            query = _input_of(query, ctes)
        pipeline: Pipeline = Pipeline(query.name) if isinstance(query, exp.Table) else memo[id(query)][1]
        for select in reversed(selects):
            pipeline = self._extended(pipeline, select, memo)
            memo[id(select)] = select, pipeline
        return pipeline

    def _extended(self, inner: Pipeline, select: Expr, memo: Memo) -> Pipeline:
        stages = list(inner.stages)
        if where := select.args.get("where"):
            tests = where.this.expressions if isinstance(where.this, exp.And) else [where.this]
            stages.append(_match([test_of(self._term(test, inner, memo)).holds for test in tests]))
        if offset := select.args.get("offset"):
            stages.append({"$skip": int(constant_of(offset.expression))})
        if limit := select.args.get("limit"):
            count = int(constant_of(limit.expression))
            stages.append({"$limit": count} if count else {"$match": {"$expr": False}})  # $limit refuses 0
        if len(stages) > _MOST_STAGES:
            raise Declined("the pipeline is too long for MongoDB")
        results = {each.alias: self._term(each.this, inner, memo) for each in select.expressions}
        return Pipeline(inner.collection, tuple(stages), results)

    def _term(self, scalar: Expr, inner: Pipeline, memo: Memo) -> Term:
        pending, seen = [scalar], set()
        while pending:
            node = pending.pop()
            if id(node) in memo or id(node) in seen:
                continue
            seen.add(id(node))
            if isinstance(node, exp.Column):
                stored = stored_column(node)
                memo[id(node)] = node, Field(stored.name, type_of(node)) if stored else inner.results[node.name]
            elif isinstance(node, exp.Exists | exp.Window | exp.AggFunc):
                raise Declined("MongoDB is sent no joins, groups or windows")
            else:
                pending.extend(node.iter_expressions())
        term: Term = super().spell(scalar, memo)
        return term


def _input_of(query: Expr, ctes: dict[str, Expr]) -> Expr:
    """The query, or the collection's Table, that a SELECT reads. A CTE that it reads is taken from `ctes`."""
    if not isinstance(query, exp.Select) or not query.args.get("from_"):
        raise Declined("a MongoDB pipeline reads one collection")
    for clause, part in query.args.items():
        if part and clause not in _TAKEN_CLAUSES:
            raise Declined(f"MongoDB is sent no {_CLAUSE_NAMES.get(clause, clause)}")
    source: Expr = query.args["from_"].this
    return ctes.pop(source.name, source) if isinstance(source, exp.Table) else source.this


def _match(conditions: list[Condition]) -> Json:
    filters = [each.indexable for each in conditions if each.indexable is not None]
    _require_sendable(filters)
    if exact := [each.expression for each in conditions if not each.suffices]:
        _require_sendable(exact)
        filters.append({"$expr": with_readings(joined("$and", exact))})
    return {"$match": joined("$and", filters)}


def _result(term: Term, type_: ValueType) -> Json:
    if isinstance(term, Field):
        return term.raw
    expression = expression_of(term)
    if type_ is Plain.TIMESTAMP and expression is not None:
        raise Declined("MongoDB's dates hold no microseconds")
    _require_sendable(expression)
    # In $project, a bare number or boolean would keep or drop a field.
    return {"$ifNull": [with_readings(expression), None]}


def _require_sendable(expression: Json) -> None:
    """Parts are shared until written out, so this stops as soon as it has seen too much."""
    pending, size = [(expression, 0)], 0
    while pending:
        part, depth = pending.pop()
        size += 16 + (len(part) if isinstance(part, str) else 0)
        if depth > _DEEPEST or size > _MOST_BYTES:
            raise Declined("the expression is too large for MongoDB")
        if isinstance(part, dict | list):
            pending.extend((each, depth + 1) for each in (part.values() if isinstance(part, dict) else part))


MONGODB = MongoDialect()

"""The tables of a FROM: names, subqueries, VALUES, UNNEST and table functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import Item, Name, Project, Rel, Rename, SetKind, SetOperation, TableCall, Truth, Unnest
from relix.algebra.scalars import ArrayValue, Ref, Scalar, StructValue
from relix.algebra.types import ANY, ArrayType
from relix.analysis.declarations.environment import UnknownName
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError, a_or_an
from relix.sql.context import Context, QueryContext
from relix.sql.expressions import translate
from relix.sql.parsing import QUERIES, Syntax, allow_only, function_name, refuse, span_of, unsupported
from relix.sql.scalars.casts import common_type, unify
from relix.sql.scalars.typed import is_double, is_null, null_of, type_of
from relix.sql.scope import Field, Parts, Result, Scope, Source, unused_name

_SERIES = ("range", "generate_series")
_ROW = "row"


class Table(NamedTuple):
    """A table of a FROM, with every column answering to the source's qualifier."""

    relation: Rel
    source: Source


def read_table(syntax: Syntax, queries: QueryContext, around: Scope | None, taken: frozenset[str]) -> Table:
    """`around` has what a subquery or a function may read, and `taken` the qualifiers in use."""
    alias = syntax.args.get("alias")
    if isinstance(syntax, exp.Lateral):
        allow_only(syntax, "this", "alias", "ordinality")
        alias, syntax = alias or syntax.this.args.get("alias"), syntax.this
    context = Context(queries, Scope(outer=around), "FROM")
    name: Parts = ()
    if isinstance(syntax, QUERIES):
        result = queries.query(syntax, around)
    elif isinstance(syntax, exp.Unnest):
        allow_only(syntax, "expressions", "alias", "offset")
        result, name = _unnest(syntax, context), ("unnest",)
    elif isinstance(call := syntax.this if isinstance(syntax, exp.Table) else syntax, exp.Anonymous):
        allow_only(syntax, "this", "expressions", "alias", "joins")
        result, name = _call(call, context), (call.name,)
    elif isinstance(syntax, exp.Table):
        allow_only(syntax, "this", "db", "catalog", "alias", "joins")
        name = tuple(each.name for each in syntax.parts)
        result = _named(syntax, name, queries)
    else:
        refuse(syntax)
    return name_table(result, (alias.name,) if alias and alias.name else name, _column_names(alias), queries, taken)


def _column_names(alias: Syntax | None) -> list[str]:
    return [each.name for each in alias.args.get("columns") or ()] if alias else []


def name_table(
    result: Result, name: Parts, columns: Sequence[str], queries: QueryContext, taken: frozenset[str]
) -> Table:
    relation, qualifier = result.relation, name
    renamed = renamed_columns(relation, columns)
    if renamed or not isinstance(relation, Name) or relation.parts != name or ".".join(name).lower() in taken:
        qualifier = (unused_name(name[-1] if name else "subquery", taken),)
        if isinstance(relation, Rename) and not renamed:
            relation = queries.bind(relation.replace(name=qualifier[0]))
        else:
            relation = queries.bind(Rename(relation, qualifier[0], renamed))
    heading = heading_of(relation)
    fields = (Field(c.name, qualifier, c.type, at in result.doubles) for at, c in enumerate(heading.columns))
    return Table(relation, Source(name, qualifier, tuple(fields), heading.open))


def renamed_columns(relation: Rel, given: Sequence[str]) -> tuple[str, ...]:
    """All the names, where an alias lists the first few; none if they stay as they are."""
    names = heading_of(relation).names
    if len(given) > len(names):
        raise AnalysisError(f"{len(given)} names are given to {len(names)} column{'s' * (len(names) != 1)}")
    result: list[str] = []
    for name in (*given, *names[len(given) :]):
        result.append(unused_name(name, [each.lower() for each in result]))
    return () if not given or tuple(result) == names else tuple(result)


def _named(syntax: Syntax, parts: Parts, queries: QueryContext) -> Result:
    if len(parts) == 1 and parts[0].lower() in queries.named:
        return queries.named[parts[0].lower()](syntax)
    try:
        return Result(queries.bind(Name(parts, span=span_of(syntax))))
    except UnknownName as error:
        if len(parts) == 1 and "." in parts[0]:
            error.hint = "give a file a name first, with db.read_csv or the like, or -i NAME=FILE"
        raise


def _elements(array: Scalar, name: str, ordinality: str | None, queries: QueryContext) -> Result:
    if type_of(array) is not ANY and not isinstance(type_of(array), ArrayType):
        raise AnalysisError(f"UNNEST needs a list, not {a_or_an(type_of(array))}")
    return Result(queries.bind(Unnest(Project(Truth(True), (Item(array, name),)), name, ordinality=ordinality)))


def _unnest(syntax: Syntax, context: Context) -> Result:
    if len(syntax.expressions) != 1:
        raise unsupported("UNNEST of several lists, or with options", syntax)
    offset = syntax.args.get("offset")
    ordinality = (offset.name if isinstance(offset, exp.Identifier) else "ordinality") if offset else None
    return _elements(translate(syntax.expressions[0], context), "unnest", ordinality, context.queries)


def _call(syntax: exp.Anonymous, context: Context) -> Result:
    name = function_name(syntax)
    if name in _SERIES:
        return _elements(translate(syntax, context), name, None, context.queries)
    if name.startswith("read_"):
        raise unsupported(f"the table function {name}", syntax, f"declare the file first, as with db.{name}")
    arguments = tuple(translate(each, context) for each in syntax.expressions)
    try:
        return Result(context.queries.bind(TableCall((syntax.name,), arguments, span=span_of(syntax))))
    except UnknownName as error:
        raise unsupported(f"the table function {name}", syntax, error.hint) from None


def read_values(syntax: Syntax, queries: QueryContext, around: Scope | None) -> Result:
    """VALUES, as the elements of an array, which keep their order."""
    context = Context(queries, Scope(outer=around), "VALUES")
    written = [each.expressions if isinstance(each, exp.Tuple) else [each] for each in syntax.expressions]
    if not written or not all(written):
        raise AnalysisError("a row of VALUES needs a value", span_of(syntax))
    if odd := next((row for row in written if len(row) != len(written[0])), None):
        raise AnalysisError("the rows of VALUES differ in length", span_of(odd[0]))
    columns = []
    for parts in zip(*written, strict=True):
        values = unify([translate(each, context) for each in parts], "this column of VALUES")
        null = null_of(common_type(values))
        columns.append([null if is_null(each) else each for each in values])
    names, rows = tuple(f"col{at}" for at in range(len(columns))), list(zip(*columns, strict=True))
    doubles = frozenset(at for at, column in enumerate(columns) if any(map(is_double, column)))
    if len(rows) == 1 or any(subqueries_in(each) for column in columns for each in column):
        singles = [Project(Truth(True), tuple(map(Item, row, names))) for row in rows]
        return Result(
            queries.bind(SetOperation(SetKind.UNION_ALL, tuple(singles)) if rows[1:] else singles[0]), doubles
        )
    array = ArrayValue(tuple(StructValue(names, row) for row in rows))
    items = tuple(Item(Ref((_ROW, name))) for name in names)
    return Result(queries.bind(Project(_elements(array, _ROW, None, queries).relation, items)), doubles)

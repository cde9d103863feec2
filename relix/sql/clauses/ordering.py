"""ORDER BY, DISTINCT and LIMIT, over the items of a SELECT list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from relix.algebra.operators.analytics import TiedLimit, Top
from relix.algebra.operators.subqueries import subqueries_in
from relix.algebra.relations import EVERY_ROW, Distinct, Item, Limit, Project, Rel, Sort, SortKey
from relix.algebra.scalars import Arithmetic, Parameter, Ref, Scalar
from relix.analysis.schema.column_names import default_name
from relix.analysis.schema.headings import heading_of
from relix.errors import AnalysisError
from relix.sql.context import Context, QueryContext
from relix.sql.expressions import translate
from relix.sql.parsing import Syntax, allow_only, span_of, unsupported, without_brackets
from relix.sql.scalars.typed import as_number, is_null, is_random, reads_row, whole_number_of
from relix.sql.scope import Scope, unused_name
from relix.sql.steps import Bind


class Output(NamedTuple):
    """An item of a SELECT list. `is_named` if AS gave it its name."""

    value: Scalar
    name: str
    is_named: bool = False


class Ordering(NamedTuple):
    """What follows a SELECT list. `unique` has the expressions of DISTINCT ON."""

    keys: Sequence[SortKey] = ()
    distinct: bool = False
    unique: Sequence[Scalar] = ()
    limit: int = EVERY_ROW
    offset: int = 0
    with_ties: bool = False


def position_in(syntax: Syntax, count: int, clause: str) -> int | None:
    """The item that a number in ORDER BY or GROUP BY stands for."""
    syntax = without_brackets(syntax)
    if not isinstance(syntax, exp.Literal) or syntax.meta.get("signed"):
        return None
    if syntax.is_string and clause == "ORDER BY":
        raise AnalysisError("this text is the same in every row", span_of(syntax), "a name goes in double quotes")
    if syntax.is_string or not syntax.name.isdecimal():
        return None
    if not 1 <= (position := Decimal(syntax.name)) <= count:
        raise AnalysisError(f"{clause} takes a position from 1 to {count}", span_of(syntax))
    return int(position) - 1


def sort_key(syntax: Syntax, value: Scalar) -> SortKey:
    allow_only(syntax, "this", "desc", "nulls_first")
    return SortKey(value, bool(syntax.args.get("desc")), bool(syntax.args.get("nulls_first")))


def varies(value: Scalar) -> bool:
    """Whether a sort key sorts anything."""
    return reads_row(value) or is_random(value)


def read_ordering(query: Syntax, outputs: Sequence[Output], context: Context) -> Ordering:
    def value(syntax: Syntax, clause: str) -> Scalar:
        if (position := position_in(syntax, len(outputs), clause)) is not None:
            return outputs[position].value
        syntax = without_brackets(syntax)
        if isinstance(syntax, exp.Column) and not syntax.table:
            named = [each for each in outputs if each.name.lower() == syntax.name.lower()]
            if chosen := [each for each in named if each.is_named] or (named if len(named) == 1 else []):
                return chosen[-1].value
        return translate(syntax, replace(context, clause=clause))

    keys = []
    for each in query.args["order"].expressions if query.args.get("order") else ():
        is_all = isinstance(each.this, exp.Var) and each.this.name.upper() == "ALL"
        values = [output.value for output in outputs] if is_all else [value(each.this, "ORDER BY")]
        keys += [sort_key(each, one) for one in values if varies(one)]
    distinct = query.args.get("distinct") if isinstance(query, exp.Select) else None
    on = distinct.args["on"].expressions if distinct and distinct.args.get("on") else ()
    unique = [value(each, "DISTINCT ON") for each in on]
    return Ordering(keys, bool(distinct) and not on, unique, *_read_limit(query, context.queries))


def _read_limit(query: Syntax, queries: QueryContext) -> tuple[int, int, bool]:
    limit, offset = query.args.get("limit"), query.args.get("offset")
    count, with_ties = EVERY_ROW, False
    if limit:
        allow_only(limit, "expression", "count", "direction", "limit_options")
        if options := limit.args.get("limit_options"):
            allow_only(options, "rows", "with_ties")
            with_ties = bool(options.args.get("with_ties"))
        written = limit.args.get("count") or limit.expression
        count = _count(written, EVERY_ROW, queries) if written else 1
    if with_ties and not query.args.get("order"):
        raise AnalysisError("WITH TIES needs ORDER BY", span_of(query.args["limit"]))
    return count, _count(offset.expression, 0, queries) if offset else 0, with_ties


def _count(syntax: Syntax, for_null: int, queries: QueryContext) -> int:
    if isinstance(syntax, exp.Column | exp.Var) and syntax.name.upper() == "ALL":
        return for_null
    value = translate(syntax, Context(queries, Scope(), "LIMIT"))
    if isinstance(value, Parameter) and value.value is None:
        raise AnalysisError(f"${value.name} needs a value here", span_of(syntax))
    count = for_null if is_null(value) else _evaluate(as_number(value))
    if count is None or not 0 <= count <= EVERY_ROW:
        raise unsupported("a LIMIT or OFFSET that is not a constant whole number of 0 or more", syntax)
    return count


def _evaluate(value: Scalar) -> int | None:
    if not isinstance(value, Arithmetic) or value.operator == "/":
        return whole_number_of(value)
    left, right = _evaluate(value.left), _evaluate(value.right)
    if left is None or right is None:
        return None
    return {"+": left + right, "-": left - right, "*": left * right}[value.operator]


def select_list(rows: Rel, outputs: Sequence[Output] | None, ordering: Ordering, bind: Bind) -> Rel:
    """The SELECT list over `rows`, with what follows it. `outputs` is None for whole schema-on-read rows."""
    values = [each.value for each in outputs or ()]
    needed = [*(key.value for key in ordering.keys), *ordering.unique]
    hidden = list(dict.fromkeys(each for each in needed if each not in values))
    sorts_input = not (
        ordering.distinct or ordering.unique or any(map(subqueries_in, needed)) or any(map(is_random, needed))
    )
    if outputs is None:
        if ordering.unique or any(map(subqueries_in, needed)):
            raise unsupported("this with * over a schema-on-read table", hint="name its columns")
        return _sort_and_limit(bind(Distinct(rows)) if ordering.distinct else rows, ordering.keys, ordering, bind)
    if hidden and sorts_input:
        return _project(_sort_and_limit(rows, ordering.keys, ordering, bind), outputs, bind)
    taken = {each.name.lower() for each in outputs}
    extra = []
    for value in hidden:
        extra.append(Output(value, unused_name(default_name(value) or "key", taken)))
        taken.add(extra[-1].name.lower())
    rows = _project(rows, [*outputs, *extra], bind)
    names = heading_of(rows).names
    columns = dict(reversed(list(zip([*values, *hidden], names, strict=True))))
    keys = [key.replace(value=Ref((columns[key.value],))) for key in ordering.keys]
    shown = [Output(Ref((name,)), name) for name in names[: len(outputs)]]
    if ordering.unique:
        per = tuple(dict.fromkeys(columns[each] for each in ordering.unique))
        rows = bind(Top(rows, 1, 0, tuple(keys) or (SortKey(Ref(per[:1])),), per))
    if ordering.distinct and hidden:
        if ordering.with_ties:
            raise unsupported("DISTINCT and WITH TIES with a sort key that is not selected")
        return _sort_and_limit(bind(Distinct(_project(bind(Sort(rows, tuple(keys))), shown, bind))), (), ordering, bind)
    rows = bind(Distinct(rows)) if ordering.distinct else rows
    return _project(_sort_and_limit(rows, keys, ordering, bind), shown, bind)


def _project(rows: Rel, outputs: Sequence[Output], bind: Bind) -> Rel:
    """A π, unless it would change nothing."""
    heading = heading_of(rows)
    items = tuple(Item(v, None if isinstance(v, Ref) and v.parts[-1] == name else name) for v, name, _ in outputs)
    if not heading.open and len(items) == len(heading.columns):
        places = (_place_of(each.value, rows) for each in items)
        if all(at == place and outputs[at].name == heading.names[at] for at, place in enumerate(places)):
            return rows
    return bind(Project(rows, items))


def _place_of(value: Scalar, rows: Rel) -> int | None:
    if not isinstance(value, Ref):
        return None
    heading, (*qualifier, name) = heading_of(rows), value.parts
    return next(iter(heading.positions_from(".".join(qualifier), name)), None) if qualifier else heading.position(name)


def _sort_and_limit(rows: Rel, keys: Sequence[SortKey], ordering: Ordering, bind: Bind) -> Rel:
    if ordering.with_ties and keys:
        return bind(TiedLimit(rows, ordering.limit, ordering.offset, tuple(keys)))
    count = EVERY_ROW if ordering.with_ties and ordering.limit else ordering.limit
    rows = bind(Sort(rows, tuple(keys))) if keys else rows
    return rows if (count, ordering.offset) == (EVERY_ROW, 0) else bind(Limit(rows, count, ordering.offset))

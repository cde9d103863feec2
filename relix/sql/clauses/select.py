"""One SELECT: its clauses in the order in which SQL evaluates them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from relix.algebra.relations import Unnest
from relix.algebra.scalars import Ref, Scalar
from relix.algebra.types import ANY, ArrayType
from relix.errors import AnalysisError, did_you_mean
from relix.sql.calls import has_aggregate
from relix.sql.clauses.filters import filter_rows, filter_tables
from relix.sql.clauses.grouping import Grouping, Selected
from relix.sql.clauses.joins import FromClause
from relix.sql.clauses.ordering import Output, read_ordering, select_list
from relix.sql.clauses.windows import Windows
from relix.sql.context import Context, QueryContext
from relix.sql.expressions import filter_conjuncts, name_parts, translate
from relix.sql.parsing import Syntax, alias_of, allow_only, span_of, unsupported, without_brackets
from relix.sql.scalars.typed import is_double, type_of, typed
from relix.sql.scope import Field, Result, Scope
from relix.sql.steps import Steps

_CLAUSES = (
    *("with_", "expressions", "distinct", "from_", "joins", "where", "group", "having", "windows", "qualify"),
    *("order", "limit", "offset"),
)
# An item without AS is called by its text, unless that is longer.
_LONGEST_NAME = 63


def read_select(select: Syntax, queries: QueryContext, outer: Scope | None) -> Result:
    allow_only(select, *_CLAUSES)
    if not select.expressions:
        raise AnalysisError("SELECT needs a list of values", span_of(select))
    bind, clauses = queries.bind, select.args
    rows, scope = FromClause(queries, outer).read(select)
    takes_all = scope.heading.open and _is_lone_star(select.expressions, scope)
    items = [] if takes_all else [found for each in select.expressions for found in _expand_star(each, scope)]
    aliases = {each.alias.lower(): each.this for each in items if isinstance(each, exp.Alias)}
    context = Context(queries, scope, "WHERE", aliases)
    if where := clauses.get("where"):
        rows = filter_tables(rows, filter_conjuncts(where.this, context), bind)

    grouping = Grouping(context, items) if _is_grouped(select) else None
    if grouping and takes_all:
        raise unsupported("* over a schema-on-read table that is grouped", select.expressions[0])
    if grouping and clauses.get("group"):
        grouping.read(clauses["group"])
    context = grouping.context() if grouping else context
    steps = grouping.steps if grouping else Steps(scope, {name.lower() for name in scope.heading.names})
    having = (
        filter_conjuncts(clauses["having"].this, replace(context, clause="HAVING")) if clauses.get("having") else []
    )

    context = replace(context, window=Windows(steps, clauses.get("windows") or ()).translate)
    unnesting = _Unnesting(Steps(Scope() if grouping else scope, steps.taken))
    outputs = list(_outputs(items, replace(context, clause="SELECT", unnest=unnesting.translate), grouping, select))
    qualify = clauses.get("qualify")
    qualifying = filter_conjuncts(qualify.this, replace(context, clause="QUALIFY")) if qualify else []
    ordering = read_ordering(select, outputs, replace(context, unnest=unnesting.translate))
    if takes_all and steps.adds_columns:
        raise unsupported(
            "a window function with * over a schema-on-read table", select.expressions[0], "name its columns"
        )

    rows = filter_rows(grouping.apply(rows, bind), having, bind) if grouping else rows
    rows = unnesting.steps.apply(filter_rows(steps.apply(rows, bind), qualifying, bind), bind)
    doubles = frozenset(at for at, each in enumerate(outputs) if is_double(each.value))
    return Result(select_list(rows, None if takes_all else outputs, ordering, bind), doubles)


def _is_grouped(select: Syntax) -> bool:
    later = [select.args.get(key) for key in ("qualify", "order", "distinct")] + (select.args.get("windows") or [])
    has_clause = select.args.get("group") or select.args.get("having")
    return bool(has_clause) or any(has_aggregate(each) for each in (*select.expressions, *later) if each)


# ── The SELECT list


def _star_of(syntax: Syntax) -> exp.Star | None:
    star = syntax.this if isinstance(syntax, exp.Column) else syntax
    return star if isinstance(star, exp.Star) else None


def _is_lone_star(items: Sequence[Syntax], scope: Scope) -> bool:
    star = _star_of(items[0])
    if len(items) > 1 or star is None or any(star.args.values()) or len(scope.sources) > 1:
        return False
    return star is items[0] or scope.sources[0].answers_to([each.name for each in items[0].parts[:-1]])  # type: ignore[attr-defined]


def _expand_star(syntax: Syntax, scope: Scope) -> Sequence[Selected]:
    if (star := _star_of(syntax)) is None:
        return [syntax]
    allow_only(star, "except_", "replace", "rename")
    table = name_parts(syntax)[:-1] if isinstance(syntax, exp.Column) else ()
    sources = [each for each in scope.sources if not table or each.answers_to(table)]
    if not sources:
        raise AnalysisError(
            f"there is no table '{'.'.join(table)}' in FROM" if table else "* needs FROM", span_of(syntax)
        )
    if any(each.is_open for each in sources):
        raise unsupported("* over a schema-on-read table, unless it stands alone,", syntax, "name its columns")
    columns = [each for source in sources for each in source.fields] if table else list(scope.columns)

    def named(name: Syntax) -> list[Field]:
        *qualifier, last = name_parts(name) if isinstance(name, exp.Column) else (name.name,)
        owners = {each.qualifier for each in sources if not qualifier or each.answers_to(qualifier)}
        if found := [each for each in columns if each.name.lower() == last.lower() and each.qualifier in owners]:
            return found
        raise AnalysisError(f"* has no column '{last}'", span_of(name), did_you_mean(last, (c.name for c in columns)))

    for each in [*(star.args.get("replace") or ()), *(star.args.get("rename") or ())]:
        if not isinstance(each, exp.Alias):
            raise AnalysisError("each item of REPLACE or RENAME needs AS and a name", span_of(each))
    dropped = {column for each in star.args.get("except_") or () for column in named(each)}
    replaced = {column: each for each in star.args.get("replace") or () for column in named(each.args["alias"])}
    renamed = {column: each.alias for each in star.args.get("rename") or () for column in named(each.this)}
    items: list[Selected] = [
        replaced.get(each) or Output(scope.reference(each), renamed.get(each, each.name), each in renamed)
        for each in columns
        if each not in dropped
    ]
    if not items:
        raise AnalysisError("EXCLUDE leaves no column", span_of(syntax))
    return items


def _outputs(
    items: Sequence[Selected], context: Context, grouping: Grouping | None, select: Syntax
) -> Iterator[Output]:
    earlier: dict[str, Syntax] = {}
    for position, item in enumerate(items):
        if isinstance(item, Output):
            yield item._replace(value=grouping.key_for(item.value, span_of(select))) if grouping else item
            continue
        value = translate(item.unalias(), replace(context, aliases=dict(earlier)))
        if isinstance(item, exp.Alias):
            if not item.alias.strip() or "\n" in item.alias or "\r" in item.alias:
                raise AnalysisError("a name is on one line, and not blank", span_of(item))
            earlier[item.alias.lower()] = item.this
        yield Output(value, _name_of(item, position, context.scope), isinstance(item, exp.Alias))


def _name_of(item: Syntax, position: int, scope: Scope) -> str:
    if isinstance(item, exp.Alias):
        return item.alias
    if isinstance(inner := without_brackets(item), exp.Column | exp.Dot):
        found = scope.find(name_parts(inner), None) if isinstance(inner, exp.Column) else None
        return found[0].name if found and found[0].name.lower() == inner.name.lower() else inner.name
    span = span_of(item)
    text = " ".join(span.text[span.start : span.end].split()) if span else ""
    return text if 0 < len(text) <= _LONGEST_NAME else f"_col{position}"


class _Unnesting:
    """UNNEST in a SELECT list, which gives a row for each element."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self._columns: dict[Scalar, Scalar] = {}

    def translate(self, syntax: Syntax, context: Context) -> Scalar:
        if len(syntax.expressions) != 1:
            raise unsupported("UNNEST with options")
        array = translate(syntax.expressions[0], replace(context, unnest=None, clause="another UNNEST"))
        if not isinstance(own := type_of(array), ArrayType) and own is not ANY:
            raise unsupported("UNNEST of anything but a list")
        if array not in self._columns:
            if self._columns:
                raise unsupported("UNNEST of several lists in one SELECT", hint="move one of them to FROM")
            (name,) = self.steps.compute(array, alias_of(syntax) or "unnest").parts
            self.steps.add(lambda rows: Unnest(rows, name))
            self._columns[array] = typed(Ref((name,)), own.element if isinstance(own, ArrayType) else ANY)
        return self._columns[array]

"""The translations that SQL backends share, and printing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

from sqlglot import ErrorLevel, exp

from relix_dialects.checkpoints import PARTS_BETWEEN_CHECKS, checked
from relix_dialects.dialect import Declined, Dialect, Memo, Translation, Translations, decline
from relix_dialects.expansion import fence_inlining, limit_translation
from relix_dialects.large_trees import copy_tree, with_checkpoints
from relix_dialects.limits import Measure, SqlMeasurer
from relix_dialects.operations import Op
from relix_dialects.portable import INTEGERS, Expr, MetaKey
from relix_dialects.stored import StoredColumn

# sqlglot prints by recursion. A subtree this tall is printed early and carried on as text.
_TALLEST = 40
_LEVELS_PRINTED_EARLY = 8
# The table aliases that lowering makes.
_LOWERED = re.compile(r"t[0-9]+")
# A bare name in ORDER BY, and for some backends in these others, is first sought among the results.
_SEE_RESULTS = (exp.Order, exp.Group, exp.Having, exp.Window)

_PRECEDENCE: dict[type, int] = {
    exp.Or: 1,
    exp.And: 2,
    exp.Not: 3,
    **dict.fromkeys((exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ), 4),
    **dict.fromkeys((exp.Is, exp.In, exp.Like, exp.Glob, exp.Escape, exp.Between), 4),
    exp.DPipe: 5,
    exp.Add: 6,
    exp.Sub: 6,
    **dict.fromkeys((exp.Mul, exp.Div, exp.IntDiv, exp.Mod), 7),
    exp.Neg: 8,
    exp.Collate: 9,
    exp.AtTimeZone: 9,
}
_ATOM = 10

# On the translation of a stored column: the column as an index knows it, and how it is stored.
BARE_COLUMN = MetaKey[tuple[Expr, StoredColumn]]("bare_column")


def operand(part: Expr, of: type[Expr], left: bool = False) -> Expr:
    """`part` in brackets, unless it binds tighter than the operator `of`. sqlglot adds none by itself."""
    own, outer = _PRECEDENCE.get(type(part), _ATOM), _PRECEDENCE[of]
    if type(part) is exp.Literal and not part.is_string and part.this.startswith("-"):
        own = _PRECEDENCE[exp.Neg]
    chains = left and own == outer and outer != _PRECEDENCE[exp.EQ]
    return part if own > outer or chains else exp.Paren(this=part)


def infix(cls: type[Expr], left: Expr, right: Expr) -> Expr:
    return cls(this=operand(left, cls, left=True), expression=operand(right, cls))


def quotient_of(dividend: Expr, divisor: Expr) -> Expr:
    """The backend's own `/`, which sqlglot is to print with no cast or NULLIF added."""
    return exp.Div(this=operand(dividend, exp.Div, left=True), expression=operand(divisor, exp.Div), safe=True)


def widen_float(column: Expr) -> Expr:
    """A DOUBLE with no fixed number of places, which MySQL would print and compare by."""
    return infix(exp.Add, column, number("0e0"))


def function(name: str, *arguments: Expr) -> Expr:
    """A call printed just as given, past sqlglot's own idea of the function."""
    return exp.Anonymous(this=name, expressions=list(arguments))


def cast(value: Expr, type_name: str) -> Expr:
    """`type_name` is the backend's own and never a user's text."""
    return exp.Cast(this=value, to=exp.DataType(this=exp.DType.USERDEFINED, kind=type_name))


def number(value: object) -> Expr:
    return exp.Literal(this=str(value), is_string=False)


def string(value: str) -> Expr:
    return exp.Literal(this=value, is_string=True)


def copy_node(node: Expr, parts: dict[str, Any]) -> Expr:
    return type(node)(**parts)


def copy_infix(node: Expr, parts: dict[str, Any]) -> Expr:
    return infix(type(node), parts["this"], parts["expression"])


def named(name: str) -> Translation:
    """A named operation as the backend's function of that name."""
    return lambda node, parts: function(name, *parts["expressions"])


def arithmetic(widen: Callable[[Expr, list[Expr], list[Expr]], list[Expr]]) -> Translations:
    """+, −, *, negation and Abs. Given a node, its operands and their translations, `widen` gives the result room."""

    def binary(node: Expr, parts: dict[str, Any]) -> Expr:
        return infix(type(node), *widen(node, [node.this, node.expression], [parts["this"], parts["expression"]]))

    def negate(node: Expr, parts: dict[str, Any]) -> Expr:
        return exp.Neg(this=operand(widen(node, [node.this], [parts["this"]])[0], exp.Neg))

    def absolute(node: Expr, parts: dict[str, Any]) -> Expr:
        return function("ABS", *widen(node, node.expressions, parts["expressions"]))

    return {exp.Add: binary, exp.Sub: binary, exp.Mul: binary, exp.Neg: negate, Op.ABS: absolute}


def like_escaped(node: Expr, parts: dict[str, Any]) -> Expr:
    return exp.Escape(this=infix(exp.Like, *parts["expressions"]), expression=string("!"))


def string_agg(node: Expr, parts: dict[str, Any]) -> Expr:
    texts, separator = parts["this"], parts["separator"]
    if type(texts) is exp.Order:
        texts, separator = texts.this, exp.Order(this=separator, expressions=texts.expressions)
    return function("STRING_AGG", texts, separator)


def connect(cls: type[Expr], terms: list[Expr]) -> Expr:
    """∧ or ∨ of any number of predicates. Many are bracketed in groups, as backends limit an expression's depth."""
    while len(terms) > 32:
        terms = [exp.Paren(this=connect(cls, terms[start : start + 32])) for start in range(0, len(terms), 32)]
    result = terms[0]
    for term in terms[1:]:
        result = infix(cls, result, term)
    return result


def add_checks(select: dict[str, Any], checks: list[Expr]) -> None:
    """Adds predicates to the WHERE among a SELECT's translated clauses."""
    if checks:
        where = [select["where"].this] if select.get("where") else []
        select["where"] = exp.Where(this=connect(exp.And, where + checks))


def conjuncts(predicate: Expr) -> list[Expr]:
    """The conjuncts of a translated predicate."""
    found, pending = [], [predicate]
    while pending:
        node = pending.pop()
        if isinstance(node.unnest(), exp.And):
            pending += node.unnest().expression, node.unnest().this
        else:
            found.append(node)
    return found


def _not(node: Expr, parts: dict[str, Any]) -> Expr:
    inner = parts["this"]
    return exp.Not(this=inner if type(inner) in (exp.Is, exp.Exists) else operand(inner, exp.Neg))


def _join(node: Expr, parts: dict[str, Any]) -> Expr:
    if parts.get("method"):
        raise Declined(f"the backend has no {parts['method']} join")
    return copy_node(node, parts)


_STRUCTURE = (
    *(exp.Select, exp.From, exp.Where, exp.Group, exp.Having, exp.Order, exp.Limit, exp.Offset, exp.Distinct),
    *(exp.Table, exp.TableAlias, exp.Subquery, exp.With, exp.CTE, exp.Alias, exp.Identifier, exp.Star),
    *(exp.Union, exp.Intersect, exp.Except, exp.Exists, exp.If, exp.Case, exp.Coalesce, exp.Count),
)

# What means the same in every SQL backend. Comparison, order, constants and arithmetic do not.
STANDARD: Translations = {
    **dict.fromkeys(_STRUCTURE, copy_node),
    exp.Var: copy_node,  # raw SQL
    exp.Join: _join,
    Op.INTEGER_LIST: lambda node, parts: exp.Var(this=", ".join(map(str, INTEGERS.of(node)))),
    exp.And: lambda node, parts: connect(exp.And, parts["expressions"]),
    exp.Or: lambda node, parts: connect(exp.Or, parts["expressions"]),
    exp.Not: _not,
    exp.Is: lambda node, parts: infix(exp.Is, parts["this"], exp.Null()),
    exp.DPipe: copy_infix,
    Op.SAMPLE_RANDOM: decline("samples are drawn here"),
}


def join_with(as_filter: Callable[[Expr], Expr], node: Expr, parts: dict[str, Any]) -> Expr:
    """The standard join, with its condition rewritten so that the backend's indexes can serve it."""
    if parts.get("on"):
        parts["on"] = as_filter(parts["on"])
    return _join(node, parts)


class SqlDialect(Dialect):
    sqlglot_name: ClassVar[str]
    # Whether to drop the table aliases that a reader does not need.
    tidy: ClassVar[bool] = True
    # How large an expression may become, in nodes, once the backend has written out the subqueries that it reads.
    most_inlined: ClassVar[int] = 500

    def translate_node(self, node: Expr, parts: dict[str, Any]) -> Any:
        translated = super().translate_node(node, parts)
        limit_translation(node, translated)
        return translated

    def fence(self, select: exp.Select) -> None:
        """Changes a subquery so that the backend computes its columns once, in it."""
        select.set("offset", exp.Offset(expression=number(0)))

    def statement(self, query: Expr, memo: Memo) -> Expr:
        """A whole portable query as a tree of its own, in this backend's terms."""
        statement = copy_tree(self.translate(query, memo))
        fence_inlining(statement, self.most_inlined, self.fence)
        return statement

    def measurer(self) -> Callable[[Any], Mapping[Measure, int]]:
        return SqlMeasurer(Measure.COPIES in self.limits).measure

    def text(self, query: Expr, memo: Memo) -> str:
        statement = self.statement(query, memo)
        if self.tidy:
            _drop_needless_aliases(statement)
            _drop_needless_qualifiers(statement)
            renumber_tables(statement)
        return self.print(statement)

    def print(self, native: Expr) -> str:
        """The text of a tree that is already in this backend's terms. The tree is used up."""
        levels: list[list[exp.Expr]] = [[native]]
        while below := [child for node in checked(levels[-1]) for child in node.iter_expressions()]:
            levels.append(below)
        generator = self._generator(is_large=sum(map(len, levels)) > PARTS_BETWEEN_CHECKS)
        # A few levels in a row, since not every node can be printed alone.
        for depth in reversed(range(_TALLEST, len(levels))):
            for node in levels[depth] if depth % _TALLEST < _LEVELS_PRINTED_EARLY else ():
                if isinstance(node, _PRINTABLE_ALONE) and not isinstance(node, exp.PropertyEQ):
                    node.replace(exp.Var(this=generator.sql(node)))
        return str(generator.generate(native, copy=False))

    def _generator(self, is_large: bool) -> Any:
        from sqlglot.dialects.dialect import Dialect as Printer

        printer = Printer.get_or_raise(self.sqlglot_name)
        kind = with_checkpoints(printer.generator_class) if is_large else printer.generator_class
        return kind(dialect=printer, unsupported_level=ErrorLevel.RAISE, normalize_functions=False)


_PRINTABLE_ALONE = (exp.Binary, exp.Unary, exp.Anonymous, exp.Cast, exp.Case, exp.Coalesce, exp.Exists)


def _find_all(root: exp.Expr, *kinds: type[Expr]) -> Iterator[Any]:
    return (node for node in checked(root.dfs()) if isinstance(node, kinds))


def _drop_needless_aliases(statement: Expr) -> None:
    def is_needless(item: Expr) -> bool:
        return type(item) is exp.Alias and type(item.this) is exp.Column and item.this.name == item.alias

    for select in list(_find_all(statement, exp.Select)):
        select.set("expressions", [item.this if is_needless(item) else item for item in select.expressions])


def _drop_needless_qualifiers(statement: Expr) -> None:
    """A SELECT from one table that neither holds nor is a correlated subquery needs no alias for it."""
    for select in _find_all(statement, exp.Select):
        source = select.args.get("from_")
        if source is None or select.args.get("joins") or select.find_ancestor(exp.Exists, exp.Lateral):
            continue
        clauses = [part for part in select.iter_expressions() if not isinstance(part, exp.From | exp.With)]
        found = [node for clause in clauses for node in _find_all(clause, exp.Column, exp.Select)]
        if any(isinstance(node, exp.Select) for node in found):
            continue
        results = {each.alias.lower() for each in select.expressions if isinstance(each, exp.Alias)}
        if any(c.name.lower() in results and c.find_ancestor(*_SEE_RESULTS) for c in found):
            continue
        for reference in found:
            reference.set("table", None)
        # Raw SQL, in brackets, needs its alias.
        if isinstance(source.this, exp.Table) and type(source.this.this) is not exp.Var:
            source.this.set("alias", None)


def renumber_tables(statement: Expr) -> None:
    """t1, t2, … from the top of this statement, whatever else was lowered before it."""
    aliases = [each.this for each in _find_all(statement, exp.TableAlias) if _LOWERED.fullmatch(each.name)]
    numbers = {name: f"t{n}" for n, name in enumerate(dict.fromkeys(each.name for each in aliases), 1)}
    for name in (*aliases, *(each.args.get("table") for each in _find_all(statement, exp.Column))):
        if name and name.name in numbers:
            name.set("this", numbers[name.name])

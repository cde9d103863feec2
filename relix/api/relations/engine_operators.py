"""The methods that build the in-engine operators: recursion, graphs, solvers, ROLL and WHY."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, Literal, Self

from relix.algebra.heading import Heading
from relix.algebra.loop_scopes import free_loop_refs, is_loop_ref, replace_loop_refs
from relix.algebra.node import postorder
from relix.algebra.operators import in_engine as e
from relix.algebra.operators.subqueries import operands_of
from relix.algebra.relations import Name, Rel
from relix.algebra.scalars import Call, Compare, Scalar, conjuncts, number_of
from relix.analysis.schema.headings import heading_of
from relix.api.builders import arguments as given
from relix.api.builders.arguments import Names, Order, Value
from relix.api.builders.expressions import Aggregation, Constraint, node_of
from relix.api.relations.operators import Operators
from relix.errors import AnalysisError, ParseError, expect
from relix.syntax.parser.parse import parse_constraints

Sense = Literal["minimize", "maximize"]
Number = int | float | Decimal
# Text such as "SUM(weight) <= 12", or the same as (what is summed, sign, bound), perhaps with the keys of FOR EACH.
Bound = (
    str
    | Constraint
    | tuple[Value | Aggregation, str, Value | Number]
    | tuple[Value | Aggregation, str, Value | Number, Names]
)
# Text such as "a = b * c", the same built with ==, or its two sides.
Equality = Value | tuple[Value | Number, Value | Number]

_SIGNS = {"<=": "≤", "≤": "≤", ">=": "≥", "≥": "≥", "=": "=", "==": "="}


def rounds(n: int) -> e.Stop:
    """For `iterate`: exactly `n` rounds."""
    return e.Rounds(given.whole_number(n, "the number of rounds"))


def until_stable(max_rounds: int) -> e.Stop:
    """For `iterate`: until a round changes nothing. Needing more than `max_rounds` is an error."""
    return e.UntilStable(given.whole_number(max_rounds, "max_rounds", least=1))


def until_converged(columns: Names, within: Number, per: Names, max_rounds: int) -> e.Stop:
    """For `iterate`: until, for each key `per`, a round moves none of `columns` by more than `within`."""
    watched, keys, tolerance = given.names(columns), given.names(per), _number(within, "within")
    if not watched or not keys or tolerance < 0:
        raise AnalysisError("until_converged needs a column, a key, and a tolerance that is not negative")
    return e.UntilConverged(given.whole_number(max_rounds, "max_rounds", least=1), watched, tolerance, keys)


class EngineOperators(Operators):
    def fix(self, name: str, step: Callable[[Self], Self]) -> Self:
        """FIX: the smallest set that holds these rows and all that `step` derives from it."""
        return self._loop(name, step, e.Fix)

    def fix_all(self, name: str, step: Callable[[Self], Self]) -> Self:
        """FIX ALL: these rows, what `step` makes of them, and so on until it gives none. Duplicates stay."""
        return self._loop(name, step, e.FixAll)

    def iterate(self, name: str, step: Callable[[Self], Self], stop: e.Stop) -> Self:
        """ITERATE: replaces these rows by what `step` makes of them, until `stop`."""
        if not isinstance(stop, e.Stop):
            raise AnalysisError(f"{stop!r} is no stop", hint="use relix.rounds, until_stable or until_converged")
        return self._loop(name, step, partial(e.Iterate, stop=stop))

    def _loop(self, name: str, step: Callable[[Self], Self], make: Callable[..., e.Loop]) -> Self:
        name, owner = given.name(name), object()
        if not callable(step):
            raise AnalysisError("a step is a function from a Relation to a Relation", hint="write lambda r: …")
        argument = self._derive(lambda base: e.Recur(name, heading_of(base).qualified(name), owner))

        def build(base: Rel, body: Rel) -> Rel:
            loop = make(name, base, body)
            if any(is_loop_ref(each, loop) and each.owner is not owner for each in free_loop_refs(body)):
                raise AnalysisError(f"the step of {name} uses the argument of another loop called {name}")
            for each in postorder(body, operands_of):
                if isinstance(each, Name) and [part.lower() for part in each.parts] == [name.lower()]:
                    message = f"the loop's name would hide the relation {each.parts[0]}, which its step reads"
                    raise AnalysisError(message, hint="choose another name")
            return replace_loop_refs(loop, lambda mention: mention.replace(owner=None))

        return self._derive(build, step(argument))

    def closure(self, a: str, b: str, undirected: bool = False, reflexive: bool = False) -> Self:
        """CLOSURE: each pair of nodes joined by a walk along the edges from `a` to `b`."""
        edge = given.name(a), given.name(b), bool(undirected)
        return self._derive(lambda t: e.Closure(t, *edge, bool(reflexive)))

    def cluster(self, a: str, b: str, label: str) -> Self:
        """CLUSTER: each node, with the number of its connected component in the column `label`."""
        return self._derive(lambda t: e.Cluster(t, given.name(a), given.name(b), given.name(label)))

    def path(self, a: str, b: str, min_hops: int, max_hops: int, depth: str, undirected: bool = False) -> Self:
        """PATH: the pairs whose shortest walk has from `min_hops` to `max_hops` edges, with that number as `depth`."""
        fewest = given.whole_number(min_hops, "min_hops", least=1)
        most = given.whole_number(max_hops, "max_hops", least=fewest)
        if most > e.MAX_HOPS:
            raise AnalysisError(f"max_hops must be {e.MAX_HOPS} or less, not {most}")
        edge = given.name(a), given.name(b), bool(undirected)
        return self._derive(lambda t: e.Path(t, *edge, fewest, most, given.name(depth)))

    def trace(self, a: str, b: str, weight: str, sense: Sense, path: str, undirected: bool = False) -> Self:
        """TRACE: for each connected pair, the best sum of `weight`, and the nodes of its route as `path`."""
        edge = given.name(a), given.name(b), bool(undirected)
        return self._derive(lambda t: e.Trace(t, *edge, given.name(weight), _maximizes(sense), given.name(path)))

    def tree(self, key: str, parent: str, children: str, order: Order | None = None) -> Self:
        """TREE: a row for each root, with its descendants nested in `children`, and siblings in `order`."""

        def build(source: Rel) -> Rel:
            keys = given.sort_keys(order, heading_of(source)) if order is not None else ()
            return e.Tree(source, given.name(key), given.name(parent), keys, given.name(children))

        return self._derive(build)

    def solve(self, left: Value | Number, right: Value | Number) -> Self:
        """SOLVE: where a row has one NULL among the equation's columns, fills it so that `left` equals `right`."""
        return self.solve_system([(left, right)])

    def solve_system(
        self,
        equations: Value | Iterable[Equality],
        keys: Names | None = (),
        within: Number | None = None,
        max_rounds: int | None = None,
        start: Mapping[str, Value | Number] | None = None,
    ) -> Self:
        """SOLVE: fills each row that has as many NULLs among the equations' columns as there are equations.

        With `keys`, it fits the columns that are NULL throughout a group, by least squares. A search for unknowns
        that are not linear begins at `start`, and ends on a move no larger than `within` or fails after `max_rounds`.
        """
        tolerance = None if within is None else _number(within, "within")
        if tolerance is not None and tolerance < 0:
            raise AnalysisError(f"within cannot be negative, as {within} is")
        most = None if max_rounds is None else given.whole_number(max_rounds, "max_rounds", least=1)
        expect(isinstance(start, Mapping | None), "start must map columns to their first values", start)

        def build(source: Rel) -> Rel:
            heading = heading_of(source)
            found = tuple(_equation(each, heading) for each in given.as_list(equations))
            if not found:
                raise AnalysisError("solve_system needs at least one equation")
            starts = tuple(e.Start(given.name(k), given.scalar(value, heading)) for k, value in (start or {}).items())
            return e.Solve(source, found, given.names(keys), tolerance, most, starts)

        return self._derive(build)

    def roll(self, weight: Value | None = None, seed: int | None = None) -> Self:
        """ROLL: rows drawn with replacement and without end, by `weight` if given. Bound it with `limit`."""
        return self._derive(
            lambda t: e.Roll(t, None if weight is None else given.scalar(weight, heading_of(t)), given.seed(seed))
        )

    def optimize(
        self,
        sense: Sense,
        objective: Value | Aggregation,
        constraints: str | Constraint | Iterable[Bound],
        keys: Names | None = (),
        allocate: tuple[Value | Number, Value | Number, str] | None = None,
        skip_infeasible: bool = False,
        within: Number | None = None,
    ) -> Self:
        """OPTIMIZE: in each group of `keys`, the rows with the best sum of `objective` that keep the `constraints`.

        With `allocate=(low, high, name)`, every row instead gets its share in the column `name`.
        A group that cannot keep them is an error; with `skip_infeasible` it gives no rows.
        With `within=0.01`, rows will do whose sum is proven to be within 1% of the best.
        """
        bounds: list[Bound] = given.as_list(constraints)
        if allocate is not None and (not isinstance(allocate, tuple | list) or len(allocate) != 3):
            raise AnalysisError(f"allocate is (the least share, the greatest, a column's name), not {allocate!r}")
        gap = None if within is None else _number(within, "within")

        def build(source: Rel) -> Rel:
            heading = heading_of(source)
            found = tuple(each for bound in bounds for each in _constraints(bound, heading))
            if not found:
                raise AnalysisError("optimize needs at least one constraint")
            goal = _maximizes(sense), _sum_argument(objective, heading), found
            share = None
            if allocate is not None:
                low, high, name = allocate
                share = e.Allocation(given.scalar(low, heading), given.scalar(high, heading), given.name(name))
            return e.Optimize(source, *goal, given.names(keys), share, bool(skip_infeasible), gap)

        return self._derive(build)

    def cover(self, strength: int, exact: bool = False) -> Self:
        """COVER: few rows (the fewest, if `exact`) that show every combination of values in `strength` columns."""
        return self._derive(lambda t: e.Cover(t, given.whole_number(strength, "strength", least=1), bool(exact)))

    def why(self) -> Self:
        """WHY: each distinct row, with the source rows that it came from in the column `provenance`."""
        return self._derive(e.Why)


def _number(value: object, what: str) -> Decimal:
    number = number_of(node_of(value))
    if number is None:
        raise AnalysisError(f"{what} must be a number, not {value!r}")
    return number


def _equation(equality: Equality, heading: Heading) -> e.Equation:
    if isinstance(equality, tuple) and len(equality) == 2:
        return e.Equation(*(given.scalar(side, heading) for side in equality))
    condition = given.scalar(equality, heading)
    if not isinstance(condition, Compare) or condition.operator != "=":
        raise AnalysisError(f"{equality!r} is not an equation", hint='write "a = b * c", or give a pair of sides')
    return e.Equation(condition.left, condition.right, span=condition.span)


def _maximizes(sense: str) -> bool:
    if str(sense).lower() not in ("minimize", "maximize"):
        raise AnalysisError(f"the sense is 'minimize' or 'maximize', not {sense!r}")
    return sense.lower() == "maximize"


def _inside_sum(value: Scalar) -> Scalar | None:
    summed = isinstance(value, Call) and [part.upper() for part in value.parts] == ["SUM"] and len(value.arguments) == 1
    return value.arguments[0] if summed and isinstance(value, Call) else None


def _sum_argument(value: Value | Aggregation, heading: Heading) -> Scalar:
    """The argument of a SUM, given with or without the SUM."""
    if isinstance(value, Aggregation):
        item = given.aggregate(value, heading)
        if item.function != "SUM":
            raise AnalysisError(f"optimize takes only SUM, not {item.function}", hint="SUM(1) counts the rows")
        if not item.is_bare:
            raise AnalysisError("optimize takes a SUM without DISTINCT, FILTER or ORDER BY")
        return item.arguments[0]
    scalar = given.scalar(value, heading)
    return _inside_sum(scalar) or scalar


def _constraints(bound: Bound, heading: Heading) -> list[e.Constraint]:
    wrong = AnalysisError(f"{bound!r} is not a constraint", hint='write "SUM(weight) <= 12", with <=, >= or =')
    if isinstance(bound, tuple | Constraint):
        parts: tuple[Any, ...] = tuple(vars(bound).values()) if isinstance(bound, Constraint) else bound
        if len(parts) not in (3, 4) or parts[1] not in _SIGNS:
            raise wrong
        keys = given.names(parts[3]) if len(parts) == 4 else ()
        return [e.Constraint(_sum_argument(parts[0], heading), _SIGNS[parts[1]], given.scalar(parts[2], heading), keys)]
    if isinstance(bound, str):
        try:
            return list(parse_constraints(bound))
        except ParseError:
            # Otherwise it may be a comparison that leaves out the SUM.
            if re.search(r"\bFOR\s+EACH\b", bound, re.IGNORECASE):
                raise
    found = []
    for conjunct in conjuncts(given.scalar(bound, heading)):
        if not isinstance(conjunct, Compare) or conjunct.operator not in _SIGNS:
            raise wrong
        if (summed := _inside_sum(conjunct.left)) is None and number_of(conjunct.right) is None:
            raise wrong
        found.append(e.Constraint(summed or conjunct.left, conjunct.operator, conjunct.right))
    return found

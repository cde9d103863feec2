"""Diffs as plain operators: a full join of the rows that may differ, beside the checks of each side's keys."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from relix.algebra.desugar.predicates import any_or_all
from relix.algebra.node import postorder
from relix.algebra.operators.diffs import (
    ADDED,
    CHANGE,
    CHANGED,
    COLUMNS,
    NEW,
    OLD,
    REMOVED,
    Buckets,
    ColumnPair,
    Diff,
    DifferingRows,
)
from relix.algebra.relations import (
    Aggregate,
    AggregateItem,
    Item,
    Join,
    JoinKind,
    Limit,
    Name,
    Project,
    Rel,
    Rename,
    Select,
    SetKind,
    SetOperation,
    inputs_of,
)
from relix.algebra.scalars import (
    NEVER,
    Compare,
    In,
    IsNull,
    Literal,
    Or,
    Ref,
    Scalar,
    StructValue,
    conjunction,
    constant,
)
from relix.algebra.symbols import ConnectionTable, Table
from relix.analysis.column_pruning import source_positions
from relix.analysis.schema.headings import heading_of
from relix.lowering.functions.checksums import DIGEST_PART, KEY_HASH, ROW_DIGEST
from relix.lowering.functions.diffs import NAMES_WHERE, RAISE
from relix.planning.plan.calls import built_in

_COUNT = AggregateItem("COUNT", (), "rows")


def compare_by_key(
    old: Rel, new: Rel, names: Sequence[str], keys: Sequence[str], labels: tuple[str, str]
) -> DifferingRows:
    """The differing rows of two relations that both have the columns `names`. `keys` are among those."""
    pairs = {name.lower(): ColumnPair(name, Ref((f"old.{name}",)), Ref((f"new.{name}",))) for name in names}
    sides = (
        Project(side, tuple(Item(Ref((name,)), f"{label}.{name}") for name in names))
        for label, side in ((OLD, old), (NEW, new))
    )
    key_pairs = tuple(pairs.pop(key.lower()) for key in keys)
    return DifferingRows(next(sides), next(sides), key_pairs, tuple(pairs.values()), labels)


def kind_of_change(rows: DifferingRows) -> Scalar:
    key = rows.keys[0]
    return built_in(
        "iif", IsNull(key.old), Literal(ADDED), built_in("iif", IsNull(key.new), Literal(REMOVED), Literal(CHANGED))
    )


def desugar_diff(diff: Diff) -> Project:
    names = heading_of(diff.left).names
    rows = compare_by_key(
        diff.left, diff.right, names, diff.keys, ("the old side of the diff", "the new side of the diff")
    )
    by_name = {each.name: each for each in (*rows.keys, *rows.values)}
    key, pairs = rows.keys[0], [by_name[name] for name in names]
    has_both = [IsNull(key.old, negated=True), IsNull(key.new, negated=True)]
    tests = (part for each in rows.values for part in (Literal(each.name), conjunction([*has_both, _differs(each)])))
    old, new = (StructValue(tuple(names), tuple(getattr(each, side) for each in pairs)) for side in (OLD, NEW))
    items = [
        Item(kind_of_change(rows), CHANGE),
        *(
            Item(built_in("coalesce", each.new, each.old), name)
            for name, each in zip(diff.keys, rows.keys, strict=True)
        ),
        Item(built_in(NAMES_WHERE, Literal(""), NEVER, *tests), COLUMNS),
        Item(built_in("iif", has_both[0], old, Literal(None)), OLD),
        Item(built_in("iif", has_both[1], new, Literal(None)), NEW),
    ]
    return Project(rows, tuple(items), span=diff.span)


def expand_differing_rows(rows: DifferingRows) -> Rel:
    pairs = join_sides(rows)
    nothing = tuple(Item(Literal(None), name) for name in heading_of(pairs).names)
    # If one side's keys are sound, a bad key on the other makes its bucket differ.
    whole = max((OLD, NEW), key=lambda side: (_has_unique_keys(rows, side), _is_in_database(rows, side)))
    checks = (Project(_check_keys(rows, side, None if side == whole else rows.buckets), nothing) for side in (OLD, NEW))
    return SetOperation(SetKind.UNION_ALL, (pairs, *checks))


def join_sides(rows: DifferingRows) -> Rel:
    condition = conjunction([Compare(each.old, "=", each.new) for each in rows.keys])
    joined = Join(_narrow(rows, OLD, rows.buckets), _narrow(rows, NEW, rows.buckets), JoinKind.FULL_OUTER, condition)
    return Select(joined, Or((IsNull(rows.keys[0].old), IsNull(rows.keys[0].new), *map(_differs, rows.values))))


def sum_hashes(rows: DifferingRows, side: str, within: Buckets | None, modulus: int) -> Aggregate:
    """For each bucket of a side's rows: its remainder, their number, and the sums of two parts of their digests."""
    values = (getattr(each, side) for each in (*rows.keys, *rows.values))
    items = Item(_bucket(rows, side, modulus), "bucket"), Item(built_in(ROW_DIGEST, _marker(side), *values), "digest")
    sums = (AggregateItem("SUM", (built_in(DIGEST_PART, Ref(("digest",)), constant(i)),), f"sum{i}") for i in range(2))
    return Aggregate(Project(_narrow(rows, side, within), items), (Item(Ref(("bucket",))),), (_COUNT, *sums))


def _differs(pair: ColumnPair) -> Scalar:
    return Compare(built_in("IsDistinct", pair.old, pair.new), "=", Literal(True))


def _marker(side: str) -> Literal:
    return Literal(f"?{side}")


def _bucket(rows: DifferingRows, side: str, modulus: int) -> Scalar:
    return built_in(
        "mod", built_in(KEY_HASH, _marker(side), *(getattr(each, side) for each in rows.keys)), constant(modulus)
    )


def _narrow(rows: DifferingRows, side: str, buckets: Buckets | None) -> Rel:
    source = rows.side(side)
    if buckets is None:
        return source
    if not buckets.remainders:
        return Select(source, NEVER)
    return Select(source, In(_bucket(rows, side, buckets.modulus), tuple(map(constant, buckets.remainders))))


def _is_in_database(rows: DifferingRows, side: str) -> bool:
    names = (each for each in postorder(rows.side(side), inputs_of) if isinstance(each, Name))
    return all(isinstance(each.symbol, ConnectionTable) for each in names)


def _has_unique_keys(rows: DifferingRows, side: str) -> bool:
    source = rows.side(side)
    return _is_unique(source, {heading_of(source).position(getattr(each, side).parts[0]) for each in rows.keys})


def _check_keys(rows: DifferingRows, side: str, within: Buckets | None) -> Rel:
    """No rows, or an error for a key that is NULL or repeated."""
    source, label = _narrow(rows, side, within), rows.labels[side == NEW]
    keys: list[Ref] = [getattr(each, side) for each in rows.keys]
    is_null = any_or_all(list(map(IsNull, keys)), every=False)
    if _has_unique_keys(rows, side):
        bad: Rel = Select(Project(source, tuple(map(Item, keys))), is_null)
    else:
        repeats = Compare(Ref(("rows",)), ">", constant(1))
        bad = Select(Aggregate(source, tuple(map(Item, keys)), (_COUNT,)), Or((is_null, repeats)))
    has_null = built_in(
        RAISE, Literal(f"{label} has a row with the key "), *show_key(rows, keys), Literal(", and NULL matches nothing")
    )
    is_repeated = built_in(RAISE, Literal(f"{label} has several rows with the key "), *show_key(rows, keys))
    return Select(Limit(bad, 1), Compare(built_in("iif", is_null, has_null, is_repeated), "=", Literal(True)))


def refuse_unless_null(relation: Rel, value: Ref, *message: Scalar) -> Rel:
    """The relation, or an error on a row that has this value."""
    return Select(relation, Or((IsNull(value), Compare(built_in(RAISE, *message), "=", Literal(True)))))


def show_key(rows: DifferingRows, values: Sequence[Scalar]) -> Iterator[Scalar]:
    """A key as part of an error's message."""
    for position, (pair, value) in enumerate(zip(rows.keys, values, strict=True)):
        yield from (Literal(f"{', ' * bool(position)}{pair.name} = "), value)


def _is_unique(relation: Rel, positions: set[int | None]) -> bool:
    """Whether a table's own key shows that no two rows agree in these columns."""
    while isinstance(relation, Project | Rename) or relation.gives_subset:
        source = relation.inputs[0]
        if heading_of(source).open:
            return False
        if isinstance(relation, Project):
            copied = source_positions(relation, heading_of(relation), [heading_of(source)])
            positions = {copied[each] for each in positions if each is not None}
        relation = source
    if not isinstance(relation, Name) or not isinstance(table := relation.symbol, Table):
        return False
    known = positions - {None}
    return any(key and known.issuperset(map(table.heading.position, key)) for key in table.statistics.certain_keys)

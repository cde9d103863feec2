"""Both SAMPLEs, and SHUFFLE."""

from __future__ import annotations

from sqlglot import exp

from relix.algebra.operators.analytics import ReservoirSample, Sample
from relix.lowering.context import Context
from relix.lowering.functions.numbers import draw
from relix.lowering.relations.rows import limit
from relix.lowering.select_builder import OrderKey, SelectBuilder, ensure_plain, extend, number_rows
from relix_dialects import portable as sql
from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr
from relix_dialects.types import INT64, Plain

_LARGEST_SEED = 2**63 - 1
_SEED_STEP = 0x9E3779B97F4A7C15


def _with_draws(context: Context, builder: SelectBuilder, seed: int | None) -> tuple[SelectBuilder, Expr]:
    """Gives each row a number in [0, 1): from its place and the seed, if there is one."""
    if seed is None:
        drawn = (
            draw(context) if context.local else sql.call(Op.SAMPLE_RANDOM, Plain.FLOAT, volatile=True, constant=False)
        )
        builder = ensure_plain(context, builder)
    elif not context.local:
        raise Declined("samples with a seed are drawn here")
    else:
        builder, position = number_rows(context, builder, from_one=True)
        assert position is not None
        # Places start again in each chunk of an unbounded input.
        own = sql.call(Op.CONVERT, INT64, sql.literal((seed + context.batch * _SEED_STEP) & _LARGEST_SEED))
        drawn = sql.call(Op.SEEDED_RANDOM, Plain.FLOAT, position, own)
    builder, (drawn,) = extend(context, builder, [drawn])
    return builder, drawn


def sample(context: Context, node: Sample, builder: SelectBuilder) -> SelectBuilder:
    builder, drawn = _with_draws(context, builder, node.seed)
    return builder.but(
        where=(sql.binary_predicate(exp.LT, drawn, sql.call(Op.CONVERT, Plain.FLOAT, sql.literal(node.probability))),)
    )


def shuffle(context: Context, builder: SelectBuilder, seed: int | None) -> SelectBuilder:
    builder, drawn = _with_draws(context, builder, seed)
    return builder.but(order=(OrderKey(drawn),), natural=False)


def reservoir_sample(context: Context, node: ReservoirSample, builder: SelectBuilder) -> SelectBuilder:
    return limit(context, shuffle(context, builder, node.seed), node.count, 0).unordered()

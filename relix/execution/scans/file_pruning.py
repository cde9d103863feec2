"""File pruning: runs a scan's filters, and its join partners' keys, over a table with a row for each file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

import duckdb

from relix.algebra.heading import Column, Heading
from relix.algebra.scalars import MIRRORED, Compare, Literal, Ref, Scalar
from relix.algebra.types import ANY
from relix.errors import RelixError
from relix.execution.catalog.sources import Sources
from relix.execution.engine.duckdb_engine import Engine
from relix.lowering.context import Context, NeedsStage
from relix.lowering.relations.aggregation.grouping import unnamed_heading
from relix.lowering.relations.rows import add_filter
from relix.lowering.relations.tables import local_table
from relix.lowering.representation import default_physical_type
from relix.lowering.scalars.dynamic_filters import in_keys
from relix.lowering.scalars.expressions import lower_filters
from relix.lowering.select_builder import SelectBuilder, build_statement
from relix.planning.file_pruning import columns_read
from relix.planning.plan.executable import ExecutablePlan, FileFilter, Keys, Note
from relix.planning.plan.nodes import PlanNode
from relix_dialects import portable as sql
from relix_dialects.duckdb.dialect import DUCKDB
from relix_dialects.portable import Expr
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import Workspace
from relix_federation.core.process.stopping import current_stop
from relix_federation.decoding.failures import is_about_data
from relix_federation.files.datasets.dataset import Comparison, Dataset


class _FileContext(Context):
    local = True


def prune_files(
    context: Context, workspace: Workspace, heading: Heading, filter_: FileFilter, keys: Keys, dataset: Dataset
) -> str:
    """Has `dataset` read only the files that may hold a wanted row. Gives how many those are, in words."""
    keep = partial(_keep_passing, context, workspace, dataset, heading)
    for predicate in filter_.on_paths:
        names = list(dict.fromkeys(filter(None, columns_read(predicate, heading))))
        keep(names, partial(_lower_filter, context, predicate))
    for position, values in keys.items():
        keep([heading.columns[position].name], partial(_lower_keys, position, values))
    dataset.prune_by_statistics(list(_comparisons(filter_.terms, heading)))
    return _describe(dataset)


def describe_pruning(plan: ExecutablePlan, sources: Sources, engine: Engine, now: datetime) -> dict[PlanNode, Note]:
    """For a plan that is shown, how many files each scan reads before any join's keys are known."""
    notes = {}
    for scan, filter_ in plan.file_filters.items():
        if scan.table and (dataset := sources.readers.open_dataset(scan.table)):
            with sources.errors.attribute(scan.table), engine.workspace() as workspace:
                context = _FileContext(now)
                notes[scan] = Note("PRUNE", prune_files(context, workspace, scan.heading, filter_, {}, dataset))
    return notes


def _lower_filter(context: Context, predicate: Scalar, files: SelectBuilder) -> list[Expr]:
    return lower_filters(context, predicate, files.read)


def _lower_keys(position: int, keys: Sequence[sql.Constant | int], files: SelectBuilder) -> list[Expr]:
    return [in_keys(files.values[position], keys, packs_integers=False) or sql.literal(True)]


def _keep_passing(
    context: Context,
    workspace: Workspace,
    dataset: Dataset,
    heading: Heading,
    names: Sequence[str],
    predicates: Callable[[SelectBuilder], list[Expr]],
) -> None:
    """A filter that fails on some file's values prunes nothing: another filter may be its guard."""
    if heading.open:
        (origin,) = heading.open_origins
        heading = Heading(tuple(Column(name, ANY) for name in names), open=True).qualified(origin)
    positions = [heading.names.index(name) for name in names]
    columns = [
        (each.name, default_physical_type(each.sized or each.type))
        for each in map(heading.columns.__getitem__, positions)
    ]
    try:
        files = local_table(
            context, dataset.files_table(workspace, columns), heading, positions, ordered=True, stored=True
        )
        passing = add_filter(context, files, predicates)
        numbers = passing.unordered().but(heading=unnamed_heading(1), values=(passing.order[0].value,), hidden={})
        found = workspace.connection.execute(DUCKDB.text(build_statement(context, numbers), {})).fetchall()
    except (SourceError, RelixError, NeedsStage, duckdb.Error) as error:
        current_stop().check()
        if isinstance(error, duckdb.Error) and not is_about_data(error):
            raise
        return
    dataset.keep({number for (number,) in found}, names)


def _comparisons(terms: Sequence[Scalar], heading: Heading) -> Iterator[Comparison]:
    for term in terms:
        match term:
            case Compare(Ref() as ref, operator, Literal(value)) | Compare(Literal(value), operator, Ref() as ref):
                (name,) = columns_read(ref, heading)
                if name and operator != "≠" and isinstance(value, sql.Constant):
                    yield Comparison(name, operator if term.left is ref else MIRRORED[operator], value)


def _describe(dataset: Dataset) -> str:
    files = dataset.listing.files
    text = f"reads {len(dataset.kept)} of {len(files)} file{'s' * (len(files) != 1)}"
    if not dataset.listing.partition_columns:
        return text
    partitions = [frozenset(each.partition.items()) for each in files]
    kept, every = len({partitions[number] for number in dataset.kept}), len(set(partitions))
    return f"{text}, in {kept} of {every} partition{'s' * (every != 1)}"

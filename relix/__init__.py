"""Relix: relational algebra over databases and files, with one exact answer wherever it runs."""

import typing as _typing

from relix.algebra.events import Event, Rewrite
from relix.analysis.model import Diagnostic, Model
from relix.api import habits as _habits
from relix.api.builders.expressions import Expression, asc, col, count, desc, fn, lit, when
from relix.api.builders.grouping_sets import cube, grouping, grouping_sets, rollup
from relix.api.relations.engine_operators import rounds, until_converged, until_stable
from relix.api.relations.relation import Relation
from relix.api.results.provenance import Provenance
from relix.api.results.rows import Row
from relix.api.results.streams import Result, Stream
from relix.api.results.why_not import WhyNot
from relix.api.results.write_count import WriteCount
from relix.api.session import Session, open
from relix.errors import (
    AnalysisError,
    ParseError,
    QueryExecutionError,
    RelixError,
    RelixWarning,
    TruncationWarning,
    UnboundedRelationError,
)
from relix.execution.catalog.snapshots import CatalogSnapshot
from relix.operators.provenance.values import Monomial, Polynomial, Routes, Semiring
from relix.planning.explain.picture import Picture
from relix.planning.explain.plan_tree import Plan
from relix_dialects.temporal_values import CalendarDuration, Infinity

__all__ = [
    "AnalysisError",
    "CalendarDuration",
    "CatalogSnapshot",
    "Diagnostic",
    "Event",
    "Expression",
    "Infinity",
    "Model",
    "Monomial",
    "ParseError",
    "Picture",
    "Plan",
    "Polynomial",
    "Provenance",
    "QueryExecutionError",
    "Relation",
    "RelixError",
    "RelixWarning",
    "Result",
    "Rewrite",
    "Routes",
    "Row",
    "Semiring",
    "Session",
    "Stream",
    "TruncationWarning",
    "UnboundedRelationError",
    "WhyNot",
    "WriteCount",
    "asc",
    "col",
    "count",
    "cube",
    "desc",
    "fn",
    "grouping",
    "grouping_sets",
    "lit",
    "open",
    "rollup",
    "rounds",
    "until_converged",
    "until_stable",
    "when",
]

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise _habits.unknown_attribute("module 'relix'", name, _habits.MODULE.get(name), __all__)

"""A relation: inspecting it and running it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

import pyarrow as pa

from relix.algebra.events import TRUNCATED, Event, Listener, Rewrite, sort_by_stage
from relix.algebra.heading import Heading
from relix.algebra.relations import Limit, Rel
from relix.analysis.binding.http_parameters import takes_page_size
from relix.analysis.checks.mistakes import mark_reviewed
from relix.analysis.introspection.tree_json import render_json
from relix.analysis.model import Model
from relix.analysis.schema.headings import heading_of
from relix.api import habits
from relix.api.builders.expressions import count
from relix.api.relations.analytic_operators import AnalyticOperators
from relix.api.relations.engine_operators import EngineOperators
from relix.api.relations.explanations import Explanations
from relix.api.relations.outputs import Outputs, PathLike
from relix.api.results.notebook import PlanText, relation_html
from relix.api.results.provenance import Provenance, provenance_of
from relix.api.results.rows import Row, RowFactory
from relix.api.results.streams import Result, Stream, arrow_batches, arrow_schema, python_rows
from relix.api.runtime import Runtime
from relix.api.warning import emit_warnings
from relix.errors import AnalysisError, expect, path_text
from relix.execution.recorder import Recorder
from relix.execution.run import Batch, OutputConverter, TakesText
from relix.execution.sinks import Sink
from relix.operators.provenance.values import Semiring
from relix.planning.explain.picture import Picture
from relix.planning.explain.plan_tree import Plan
from relix.rewrite.optimizer import optimize
from relix.syntax.nesting_limit import check_nesting
from relix.syntax.render.renderer import render, render_truncated
from relix_federation.core.process.stopping import Stop

T = TypeVar("T")

# The name in events of a query that has no label.
_UNLABELLED = "query[1]"


@habits.explain_arguments
@dataclass(frozen=True, eq=False, repr=False)
class Relation(AnalyticOperators, EngineOperators, Explanations, Outputs):
    """An immutable query, pinned to what its session had declared when it was made. Only its terminals read rows."""

    _runtime: Runtime
    _model: Model
    _node: Rel
    _label: str | None = None
    _as_written: bool = False
    # Set by `optimized()`: the tree before, and what fired.
    _written: Rel | None = None
    _rewrites: tuple[Rewrite, ...] = field(default=())

    def __post_init__(self) -> None:
        mark_reviewed(self._node)

    def __reduce__(self) -> tuple[Any, ...]:
        from relix.api.pickling import pack, unpack

        fields = dict(vars(self))
        return unpack, (type(self), pack(fields.pop("_runtime"), fields.pop("_model"), fields))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def label(self) -> str | None:
        """The script's name for this query; None once it has been built on."""
        return self._label

    @property
    def node(self) -> Rel:
        """The tree."""
        return self._node

    @property
    def model(self) -> Model:
        """The analysis that this relation is pinned to."""
        return self._model

    @property
    def columns(self) -> list[str]:
        """The names of the columns. Schema-on-read rows may turn out to have more."""
        return list(self.schema().names)

    @property
    def _written_tree(self) -> Rel:
        return self._written or self._node

    def _with_tree(self, tree: Rel) -> Self:
        return type(self)(self._runtime, self._model, tree, _as_written=self._as_written)

    @property
    def _target(self) -> str:
        return self._label or _UNLABELLED

    def __repr__(self) -> str:
        return f"<Relation {render_truncated(self._node, 1000)}>"

    def _repr_html_(self) -> str:
        return relation_html(render_truncated(self._node, 1000), self.schema())

    # Type checkers must go on refusing what these only explain.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            is_column = not name.startswith("_") and self.schema().position(name) is not None
            column = {name: f"col({name!r}) for the column, or project({name!r})"} if is_column else habits.RELATION
            return habits.missing_attribute(self, name, column)

        def __getitem__(self, key: object) -> object:
            if isinstance(key, int):  # as Python's iteration asks
                raise TypeError("a Relation is a query, and holds no rows; use to_list() or stream()")
            raise TypeError(
                'a Relation cannot be indexed; use col("a") for a column, project("a", "b") to choose columns, '
                'select("a > 1") to filter rows, or limit(5)'
            )

        def __len__(self) -> int:
            raise TypeError("a Relation has no len(), as that takes a query; use count()")

        def __bool__(self) -> bool:
            return True

    def _derive(self, build: Callable[..., Rel], *others: Self) -> Self:
        for other in others:
            if not isinstance(other, Relation):
                raise AnalysisError(f"expected a Relation, not {type(other).__name__}", hint="make one with relation()")
            if other._runtime is not self._runtime:
                raise AnalysisError("these relations belong to different sessions")
        parts = (self, *others)
        try:
            with self._runtime.preparing():
                node, lints = self._model.bind_and_check(check_nesting(build(*(each._base() for each in parts))))
        except AnalysisError:
            # The rewriter drops the qualifiers that its own tree does not use.
            if not any(each._written for each in parts):
                raise
            node, lints = self._model.bind_and_check(
                check_nesting(build(*(each._written or each._node for each in parts)))
            )
        emit_warnings(lints)
        return type(self)(self._runtime, self._model, node, _as_written=any(each._as_written for each in parts))

    def _base(self) -> Rel:
        # Over schema-on-read a lost qualifier would be no error, only NULL.
        changed = self._written and self.schema().open and heading_of(self._written) != self.schema()
        return self._written if changed and self._written else self._node

    def schema(self) -> Heading:
        """The heading: `.columns`, `.names`, and whether it is `.open` (schema-on-read)."""
        return heading_of(self._node)

    def render(self, ascii: bool = False) -> str:
        """Relix text that parses back to an equal tree."""
        return render(self._node, ascii)

    def render_json(self) -> str:
        """The tree as JSON text."""
        return render_json(self._node)

    def optimized(self) -> Self:
        """The rewritten relation. Running it does not rewrite again."""
        if self._written:
            return self
        with self._runtime.preparing():
            node, fired = optimize(self._node, self._model.bind)
        rewrites = tuple(Rewrite(code, self._target, detail) for code, detail in fired)
        return replace(self, _node=node, _as_written=False, _written=self._node, _rewrites=rewrites)

    def as_written(self) -> Self:
        """A relation that runs without the rewriter, as does whatever is built on it."""
        return self if self._written else replace(self, _as_written=True)

    def rewrites(self) -> list[Rewrite]:
        """The rules that `optimized()` applied, in order."""
        return list(self._rewrites)

    def events(self) -> list[Event]:
        """The same as `rewrites()`, as events."""
        return [Event("OPTIMIZE", each.code, each.detail, each.relation_name) for each in self._rewrites]

    def plan(self, *, analyze: bool = False) -> Plan:
        """The plan of this tree as it stands, with its estimates. No row is read.

        With `analyze`, the query is run and its rows are discarded. The plan is then the one that ran, with the rows,
        bytes and time of each source and stage.
        """
        if not analyze:
            with self._runtime.preparing():
                return self._runtime.plan(self._node, self._target)
        self._runtime.refuse_hidden_rows(self._node, "measuring a query")
        recorder, events = Recorder(is_on=True), list[Event]()

        def listen(event: Event) -> None:
            events.append(event)
            recorder.hear(event)

        with closing(self._start(listen, recorder=recorder)) as batches:
            deque(batches, maxlen=0)
        return self._runtime.describe_run(recorder, self._target, events)

    def explain(self, listener: Listener | None = None, *, analyze: bool = False) -> str:
        """The plan as text. `optimized().explain()` is the one that would run, and `analyze` runs it, as in `plan`.

        `listener` gets the events of planning, or all those of the run.
        """
        _check_listener(listener)
        plan = self.plan(analyze=analyze)
        if listener:
            for event in plan.events:
                listener(event)
        return PlanText.of(plan)

    def explain_json(self, *, analyze: bool = False) -> str:
        """The plan as JSON text. `analyze` runs the query, as in `plan`."""
        return self.plan(analyze=analyze).json()

    def draw(self, path: PathLike | None = None, analyze: bool = False) -> Picture:
        """The plan as an SVG picture, with what runs where in colour. It is also saved to `path`, if given."""
        if path is not None:
            self._runtime.refuse_in_sandbox("writing")
            path = self._runtime.base_dir / path_text(path, "a picture's file")
        picture = self.plan(analyze=analyze).draw()
        if path is not None:
            picture.save(path)
        return picture

    def _start(
        self,
        listener: Listener | None = None,
        *,
        as_arrow: bool = False,
        lazy: bool = False,
        stop: Stop | None = None,
        form: OutputConverter | None = None,
        sink: Sink | None = None,
        takes_text: TakesText | None = None,
        widen: Callable[[Rel], Rel] | None = None,
        whole: str | None = None,
        recorder: Recorder | None = None,
    ) -> Generator[Batch, None, None]:
        stop = stop or self._runtime.engine.supervisor.new_stop()
        ready = self if whole else self._within_output_limit()
        with self._runtime.engine.supervisor.preparing(stop):
            ready = ready if self._as_written else ready.optimized()
        return self._runtime.start(
            widen(ready._node) if widen else ready._node,
            self._target,
            ready.events(),
            listener,
            as_arrow=as_arrow,
            lazy=lazy,
            stop=stop,
            form=form,
            sink=sink,
            takes_text=takes_text,
            written=ready._written,
            whole=whole,
            recorder=recorder,
        )

    def _within_output_limit(self) -> Self:
        """In a sandbox, with a λ that spares the work on rows past the first that is cut."""
        if not (sandbox := self._runtime.sandbox) or takes_page_size(self._node):
            return self
        most = sandbox.limits["maxOutputRows"] + 1
        return replace(self, _node=Limit(self._node, most), _written=self._written and Limit(self._written, most))

    @overload
    def to_list(self, type: None = None) -> list[Row]: ...
    @overload
    def to_list(self, type: type[T]) -> list[T]: ...
    def to_list(self, type: Any = None) -> Sequence[Any]:
        """All rows, as `Row`s or as instances of a dataclass or NamedTuple whose fields are named like columns."""
        factory = RowFactory(type, self.schema())
        return list(_rows(self._start(), factory))

    @overload
    def stream(self, type: None = None, listener: Listener | None = None) -> Stream[Row]: ...
    @overload
    def stream(self, type: type[T], listener: Listener | None = None) -> Stream[T]: ...
    def stream(self, type: Any = None, listener: Listener | None = None) -> Stream[Any]:
        """The rows as they come, even of an unbounded relation. `listener` gets the run's events."""
        _check_listener(listener)
        factory, stop = RowFactory(type, self.schema()), self._runtime.engine.supervisor.new_stop()
        cuts: list[Event] = []

        def listen(event: Event) -> None:
            cuts.extend([event] * (event.code == TRUNCATED))
            if listener:
                listener(event)

        return Stream(_rows(self._start(listen, lazy=True, stop=stop), factory), stop, cuts)

    def run(self) -> Result:
        """All rows, with their heading and the run's events."""
        events: list[Event] = []
        rows: list[Row] = []
        factory = RowFactory(None, self.schema())
        with closing(self._start(events.append)) as batches:
            for batch in batches:
                rows += python_rows(batch, factory)
        heading = batch.heading if self.schema().open else self.schema()
        return Result(rows, Heading(heading.columns), sort_by_stage(events))

    def count(self) -> int:
        """The number of rows. A database counts its own, and only that number is transferred."""
        return int(self.aggregate((), count()).to_list()[0][0])

    def provenance(self, semiring: str | Semiring[Any] = "boolean", weight: str | None = None) -> Provenance:
        """The distinct rows, each with its value in a semiring. `weight` is a column of the base rows.

        It evaluates the tree as written, even after `optimized()`.
        """
        start = partial(self._runtime.start, target=self._target, earlier=(), as_arrow=False, lazy=False)
        run = partial(start, whole="maxOutputRows")  # a row that was cut would seem to be absent
        return provenance_of(self._written or self._node, semiring, weight, run)

    def to_arrow(self) -> pa.Table:
        """All rows as an Arrow table. A column of mixed types is JSON text."""
        batches = self._start(as_arrow=True)
        first = next(batches)
        return pa.Table.from_batches(list(arrow_batches(first, batches)), arrow_schema(first))

    def to_batches(self) -> pa.RecordBatchReader:
        """The rows as a stream of Arrow record batches. The run starts now; closing the reader stops it."""
        batches = self._start(as_arrow=True, lazy=True)
        first = next(batches)
        return pa.RecordBatchReader.from_batches(arrow_schema(first), arrow_batches(first, batches))


def _check_listener(listener: object) -> None:
    expect(listener is None or callable(listener), "a listener is a function of an event", listener)


def _rows(batches: Generator[Batch, None, None], factory: RowFactory) -> Generator[Any, None, None]:
    with closing(batches):
        for batch in batches:
            yield from python_rows(batch, factory)

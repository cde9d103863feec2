"""The rules for FIX, FIX ALL and ITERATE."""

from __future__ import annotations

from collections.abc import Iterator

from relix.algebra.loop_scopes import free_loop_refs, operands_with_loop_ref, replace_loop_refs
from relix.algebra.node import postorder
from relix.algebra.operators import in_engine as e
from relix.algebra.relations import Rel, Rename
from relix.analysis.labels import op_of
from relix.analysis.schema.headings import heading_of
from relix.analysis.schema.properties import reads
from relix.errors import AnalysisError
from relix.provenance.arguments import free_arguments
from relix.provenance.columns import named
from relix.provenance.contributors.steps import Step, Walker, same_in
from relix.provenance.selection import Selection, if_any


def fix(walker: Walker, loop: e.Fix | e.FixAll, wanted: Selection) -> Iterator[Step]:
    """A second FIX runs the step backwards, and collects every row that a wanted one was derived from."""
    _require_linear(loop)
    heading, name = heading_of(loop), walker.fresh_name("Needed")
    derived = Rename(loop, loop.name)
    step = replace_loop_refs(loop, lambda _: derived).step

    def among(relation: Rel, needed: Rel) -> Step:
        return relation, same_in(named(heading_of(relation).names), needed, named(heading.names))

    def is_end(relation: Rel) -> bool:
        return relation == derived or derived not in postorder(relation, reads)

    base = wanted.of(loop)
    earlier = walker.walk([among(step, e.Recur(name, heading_of(base).qualified(name)))], is_end)
    (premises,) = (selection.of(derived) for relation, selection in earlier if relation == derived)
    needed = e.Fix(name, base, premises)
    yield among(loop.base, needed)
    yield from (each for each in walker.walk([among(step, needed)], is_end) if each[0] != derived)


def _require_linear(loop: e.Loop) -> None:
    """A FIX ALL may do more with a round than FIX may, and then its result does not tell what each round was."""
    if heading_of(loop).open:
        message = f"the rows of the loop {loop.name} are schema-on-read, so they cannot be traced"
        raise AnalysisError(message, loop.span, "choose the columns of its base with π")
    part = loop.step
    while not isinstance(part, e.Recur):
        below = operands_with_loop_ref(part, loop)
        if len(below) != 1 or not any(part.inputs[at] is below[0] for at in part.monotone_inputs):
            message = f"contributors cannot follow {loop.name} through the {op_of(part)} in the step of its FIX ALL"
            raise AnalysisError(message, part.span, "it can where a FIX would allow the step")
        part = below[0]


def iterate(walker: Walker, loop: e.Iterate, wanted: Selection) -> Iterator[Step]:
    """Each round may mix all the rows of the one before, and is then gone, so all that the loop reads contributes."""
    outside = free_loop_refs(loop), free_arguments(loop)

    def is_invariant(part: Rel) -> bool:
        return part is not loop and free_loop_refs(part) <= outside[0] and free_arguments(part) <= outside[1]

    root: Rel = loop
    for part in filter(is_invariant, postorder(root, lambda each: () if is_invariant(each) else reads(each))):
        yield part, if_any(wanted.of(loop))

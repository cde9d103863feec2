"""The rule for operators that choose some of their input's rows: λ, TOP, SAMPLE, OPTIMIZE and COVER."""

from __future__ import annotations

from collections.abc import Iterator

from relix.algebra import relations as r
from relix.algebra.operators import analytics as a
from relix.algebra.operators import in_engine as e
from relix.algebra.relations import Item, Project, Rel
from relix.algebra.scalars import Ref
from relix.analysis.schema.headings import heading_of
from relix.provenance.columns import Reader, fresh_names, inputs_or_body
from relix.provenance.contributors.constants import fetch_constants
from relix.provenance.contributors.rows import whole_groups
from relix.provenance.contributors.steps import Step, Walker, join_back
from relix.provenance.facts import copied_names, identifying_columns
from relix.provenance.selection import Selection, one_of

# The most chosen rows that are written into the relations as constants.
MAX_CONSTANT_ROWS = 100

_ROW_FOR_ROW = (Project, r.Rename, r.Select, r.Sort, r.Limit, a.Top, a.Seeded, r.Name, r.TableCall)


def choice(walker: Walker, operator: r.Unary, wanted: Selection) -> Iterator[Step]:
    if isinstance(operator, e.Optimize) and operator.allocation:
        yield from whole_groups(operator, wanted, operator.per)
        return
    if not isinstance(operator, e.Cover):
        operator = operator.replace(input=keep_rows_apart(operator.input, walker.reader))
    key = identifying_columns(operator.input, walker.reader)
    if not wanted.known or not wanted.known.covers(key):
        wanted = _as_constants(operator, wanted, key, walker.reader) or wanted
    yield join_back(walker, operator, wanted, 0, key)


def keep_rows_apart(relation: Rel, reader: Reader) -> Rel:
    """The same rows, with more columns where a π would make different ones equal, and so hide which was chosen."""
    chain = [relation]
    while isinstance(chain[-1], _ROW_FOR_ROW) and (below := inputs_or_body(chain[-1])):
        chain.append(below[0])
    headings, result = [heading_of(each) for each in chain], chain[-1]
    for operator, old in zip(chain[-2::-1], chain[::-1], strict=False):
        if isinstance(operator, Project):
            operator = operator.replace(input=result)
            copied = copied_names(operator, 0)
            lost = [ref for ref in identifying_columns(result, reader) if ref.parts[0] not in copied]
            added = map(Item, lost, fresh_names("input", len(lost), *headings, heading_of(result)))
            result = operator.replace(items=(*operator.items, *added))
        elif result == old:
            result = operator
        elif isinstance(operator, r.Name):
            result = r.Rename(result, ".".join(operator.parts))
        elif isinstance(operator, r.Rename) and operator.columns:
            columns = (*operator.columns, *heading_of(result).names[len(operator.columns) :])
            result = operator.replace(input=result, columns=columns)
        elif not isinstance(operator, r.TableCall):
            result = operator.with_inputs([result])
    return result


def _as_constants(operator: Rel, wanted: Selection, key: list[Ref], reader: Reader) -> Selection | None:
    """Makes the choice now. No source then waits for it again, and all of them see a tie broken in the same way."""
    known = fetch_constants(wanted.of(operator), key, MAX_CONSTANT_ROWS, reader)
    if known is None or isinstance(known.rows, Rel):
        return None
    return Selection(one_of(key, ([*row.values()] for row in known.rows)), (), known)

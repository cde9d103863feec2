"""WHY and `provenance()` say that `contributors` goes on."""

import pytest

TABLE = "T := csv[\nk, v\n1, 2\n1, 3\n]; V := { σ v > 0 (T) };"
NOTE = "tracing stops at Aggregation; contributors goes on to the sources"


@pytest.mark.parametrize(
    ("text", "notes", "annotation"),
    [("γ k, SUM(v) → s (V)", [NOTE], "Aggregation#1"), ("π k (V × UNIT)", [], "T#1 + T#2")],
)
def test_a_run_says_where_it_stopped(db, text, notes, annotation):
    relation = db.define(TABLE).relation(text)
    assert [each.description for each in relation.why().run().events if each.code == "UNTRACED"] == notes
    found = relation.provenance("lineage")
    assert (found.notes, [str(each) for _, each in found]) == (notes, [annotation])
    assert (NOTE in repr(found)) == bool(notes)

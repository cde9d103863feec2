"""The names that programs are written against: each exists, is typed and documented, and refuses wrong arguments."""

import inspect
from types import SimpleNamespace

import pytest

import relix
from relix import col

FIXED = {
    relix: """open col lit fn asc desc count when rounds until_stable until_converged Session Relation Row
        Diagnostic Event
        CatalogSnapshot Semiring RelixError ParseError AnalysisError UnboundedRelationError QueryExecutionError""",
    relix.Session: """define script load relation table read_csv read_parquet read_json sql tables source connection
        connector function materialize validate definitions statements ir model capture_catalog cancel close""",
    relix.Relation: """select project rename with_columns drop aggregate aggregate_by sort limit distinct unnest why
        forall join left_join right_join full_join semi_join anti_join cross lateral asof_join interval_join union
        union_all outer_union difference intersect divide symmetric_difference compose closure cluster path trace fix
        diff
        iterate window top sessionize downsample pivot unpivot tree sample sample_reservoir solve optimize cover
        label node model schema render render_json optimized as_written events rewrites explain explain_json plan
        to_list stream run count scalar to_arrow to_batches to_pandas to_polars __arrow_c_stream__ write_csv
        write_parquet write_json write_xlsx write_table to_networkx provenance show columns head describe draw""",
    relix.Expression: "alias is_null is_not_null is_distinct_from is_in like cast sum avg count min max",
    relix.Model: "ir",
    relix.CatalogSnapshot: "save load",
    relix.Provenance: "rows annotation",
    relix.Row: "as_dict",
    relix.ParseError: "line column",
    relix.AnalysisError: "line column",
}
OPTIONS = "base_dir env clock catalog max_fixpoint_rounds max_materialized_rows timeout memory_limit threads spark"


def public():
    """What the package exports, the classes that its builders and `schema()` give, and the methods of them all."""
    with relix.open() as db:
        given = [col("a").sum(), col("a").alias("b"), relix.asc("a"), relix.when("a", 1), db.relation("UNIT").schema()]
    for each in [*(getattr(relix, name) for name in relix.__all__), *map(type, given)]:
        yield each
        for name, member in inspect.getmembers(each) if inspect.isclass(each) else ():
            member = member.fget if isinstance(member, property) else member
            if (
                inspect.isroutine(member)
                and name[0] != "_"
                and (getattr(member, "__module__", "") or "").startswith("relix")
            ):
                yield member


def test_the_fixed_names_exist():
    assert [name for owner, names in FIXED.items() for name in names.split() if not hasattr(owner, name)] == []
    assert set(OPTIONS.split()) <= set(inspect.signature(relix.open).parameters)


def test_everything_public_has_a_docstring():
    # A dataclass without one is given its signature.
    bare = [each for each in public() if not each.__doc__ or each.__doc__.startswith(f"{each.__name__}(")]
    assert [each.__qualname__ for each in bare] == []


def test_everything_public_is_typed():
    def is_typed(function):
        signature = inspect.signature(function)
        hints = [each.annotation for name, each in signature.parameters.items() if name != "self"]
        return inspect.Signature.empty not in [*hints, signature.return_annotation]

    assert [each.__qualname__ for each in public() if inspect.isroutine(each) and not is_typed(each)] == []


WRONG = [
    (lambda db, t: relix.open(base_dir=5), "base_dir must be a path, not an int"),
    (lambda db, t: relix.open(env=["A=1"]), "env must be a mapping"),
    (lambda db, t: relix.open(clock="2024-01-01"), "clock must be a function"),
    (lambda db, t: relix.open(catalog={}), "a catalog that is no snapshot must be a path, not a dict"),
    (lambda db, t: relix.open(techniques=["keys"]), "techniques must map names"),
    (lambda db, t: db.load(None), "must be a path, not None"),
    (lambda db, t: db.load("a\0b"), "NUL character"),
    (lambda db, t: db.script(["query T;"]), "one text, or a list of statement nodes, not a str"),
    (lambda db, t: db.validate(["query T;"]), "validate takes one text"),
    (lambda db, t: db.table([{"a": 1}], "T"), "cannot be a name"),
    (lambda db, t: db.materialize([], t), "cannot be a name"),
    (lambda db, t: db.connection(None, "sqlite:///a.db"), "cannot be a name"),
    (lambda db, t: db.connection("c", "sqlite:///a.db").sql("c", "SELECT $p", p=col("a")), "takes a Python value"),
    (lambda db, t: db.function("f", abs, None, "NUMBER"), "a list of types"),
    (lambda db, t: db.ir([t]), "ir takes the names of relations, not a Relation"),
    (lambda db, t: db.read_csv(b"a.csv"), "must be a path"),
    (lambda db, t: db.capture_catalog().save(None), "must be a path"),
    (lambda db, t: relix.CatalogSnapshot.load(5), "must be a path"),
    (lambda db, t: t.sort("a", False), "a sort key is like .* not a bool"),
    (lambda db, t: t.sort({"a": "desc"}), "or a list of them, not a dict"),
    (lambda db, t: t.aggregate("a", {"total": "SUM(a)"}), "or a list of them, not a dict"),
    (lambda db, t: t.optimize("maximize", "a", "SUM(a) <= 1", allocate=(0, 1)), "allocate is"),
    (lambda db, t: t.solve_system("a = 1", start=[1]), "start must map columns"),
    (lambda db, t: t.to_list(SimpleNamespace()), "must be a class"),
    (lambda db, t: t.stream(listener=[]), "a listener is a function"),
    (lambda db, t: t.explain(True), "a listener is a function"),
    (lambda db, t: t.plan().estimates.rows(t), "takes a node of the plan"),
    (lambda db, t: t.provenance().annotation({1: 2}), "expected a row"),
    (lambda db, t: t.write_csv(None), "must be a path"),
]


@pytest.mark.parametrize(("call", "message"), WRONG)
def test_a_wrong_argument_is_named(db, call, message):
    with pytest.raises(relix.AnalysisError, match=message):
        call(db, db.table("T", [{"a": 1}]))

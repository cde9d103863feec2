"""A σ that MongoDB runs gives the rows that it gives here."""

from datetime import datetime
from uuid import UUID

import pytest
from bson import Binary, DatetimeMS, Decimal128, Int64, MinKey, ObjectId

import relix
from tests.federation.backends.mongodb.answers import here, is_wholly_pushed, work_of

HEX = "65f1c0ffee65f1c0ffee0001"
A_UUID = "0e0f6a2c-1b7d-4c3a-9f10-5a6b7c8d9e0f"
NAN, INFINITY = float("nan"), float("inf")
ORDERINGS = ("=", "≠", "<", "≤", ">", "≥")


def values_of_v(*values):
    """Ends with a null and a document that lacks the field."""
    return [*({"v": value} for value in values), {"v": None}, {}]


def ids(relation):
    return sorted(row["id"] for row in relation.to_list())


def kept(db, test):
    """The ids that pass, checked to be the same when the test is pushed and when it is not."""
    pushed = db.relation(f"π id (σ {test} (T))").as_written()
    assert is_wholly_pushed(pushed), pushed.explain()
    found = ids(pushed)
    assert found == ids(db.relation(f"σ {test} ({here('T')})").as_written()), test
    return found


def check_comparisons(db, *constants):
    for constant in constants:
        for operator in ORDERINGS:
            kept(db, f"v {operator} {constant}")
        kept(db, f"¬({constant} < v)")
    kept(db, f"v ∈ {{{', '.join(constants)}}}")
    kept(db, f"v ∉ {{{', '.join(constants)}}}")


def test_null_and_missing_are_one_and_pass_no_comparison(bind):
    db = bind("v: NUMBER", values_of_v(1))
    assert kept(db, "v = NULL") == [1, 2]
    for test in ("v ≠ NULL", "v ≠ 5", "¬(v = 5)", "v < 5", "v ∉ {5, 6}", "¬(v > 5)"):
        assert kept(db, test) == [0]
    assert kept(db, "v ∉ {5, NULL}") == []
    assert kept(db, "v ∉ {}") == [0, 1, 2]
    assert kept(db, "v ∈ {}") == []
    assert db.relation("γ v, COUNT(*) (T)").count() == 2
    assert db.relation("T ⨝ T.v = U.v ρ U (T)").count() == 1


def test_numbers_of_every_kind_and_numeric_text(bind):
    db = bind(
        "v: NUMBER", values_of_v(7, Int64(7), 7.0, Decimal128("7.00"), "7", " +7e0 ", 0.1, Decimal128("0.1"), ".1")
    )
    assert kept(db, "v = 7") == [0, 1, 2, 3, 4, 5]
    assert kept(db, "v = 0.1") == [6, 7, 8]
    check_comparisons(db, "7", "0.1", "0.10000000000000001", "0.09999999999999999999")


def test_two_fields_that_are_nearly_equal(bind):
    pairs = [(2**53 + 1, 2.0**53), (2**53, 2.0**53), (Decimal128("0.10000000000000001"), 0.1), (Decimal128("0.1"), 0.1)]
    db = bind("v: NUMBER, w: NUMBER", [{"v": v, "w": w} for v, w in pairs])
    assert kept(db, "v = w") == [1, 3]
    assert kept(db, "v > w") == [0, 2]


def test_long_integers_are_not_taken_for_doubles(bind):
    db = bind("v: NUMBER", values_of_v(2**53, 2**53 + 1, float(2**53), 2**60, float(2**60)))
    assert kept(db, f"v = {2**53 + 1}") == [1]
    assert kept(db, "v = 1152921504606847000") == [4]
    check_comparisons(db, str(2**53 + 1), str(2**60))


def test_nan_is_above_every_number(bind):
    db = bind("v: NUMBER", values_of_v(1.5, NAN, INFINITY, -INFINITY))
    assert kept(db, "v > 2") == [1, 2]
    check_comparisons(db, "1.5")


def test_an_array_is_not_its_elements(bind):
    db = bind("v: STRING", values_of_v("red", ["red", "tan"], [None], {"a": "red"}, "Red", "tan", ""))
    assert kept(db, "v = 'red'") == [0]
    assert kept(db, "v = NULL") == [7, 8]
    assert kept(db, "v LIKE 're%'") == [0]
    check_comparisons(db, "'red'", "'Z'", "''", "'~'")


def test_any_value_is_found_by_the_text_shown(bind):
    stored = [ObjectId(HEX), HEX, 7, "7", 7.0, 0.1, 1e21, NAN, Decimal128("7.0"), True, datetime(2024, 3, 1, 9, 30)]
    db = bind("v: STRING", values_of_v(*stored))
    shown = [HEX, HEX, "7", "7", "7", "0.1", "1e+21", "NaN", "7.0", "true", "2024-03-01T09:30:00.000Z"]
    assert [row["v"] for row in db.relation("τ id (T)").to_list()] == [*shown, None, None]
    for text in set(shown):
        assert kept(db, f"v = '{text}'") == [number for number, each in enumerate(shown) if each == text]
    assert kept(db, "v LIKE '65f1%'") == kept(db, "v LIKE '%0001'") == [0, 1]
    check_comparisons(db, "'7'")


def test_a_uuid_is_found_by_its_text(bind):
    db = bind("v: STRING", values_of_v(Binary.from_uuid(UUID(A_UUID)), A_UUID, b"bytes", MinKey()))
    assert kept(db, f"v = '{A_UUID}'") == [0, 1]
    assert kept(db, f"v ≠ '{A_UUID}'") == [2, 3]


def test_text_that_the_server_cannot_write_is_tested_here(bind):
    far, year_zero = DatetimeMS(2**55), DatetimeMS(-62_150_000_000_000)
    db = bind(
        "v: STRING", values_of_v("red", ["red"], {"a": "red"}, Binary.from_uuid(UUID(A_UUID)), far, year_zero, {})
    )
    assert kept(db, "v LIKE '%red%'") == [0, 1, 2]
    assert kept(db, "v LIKE '0%'") == kept(db, "v < '1'") == [3]
    assert kept(db, "v ≠ 'red'") == kept(db, "v > 's' ∨ v < 'a'") == [1, 2, 3, 4, 5, 6]


def test_an_empty_document_is_above_every_letter(bind):
    assert kept(bind("v: STRING", values_of_v("red", {})), "v > 'z'") == [1]


def test_two_number_fields(bind):
    numbers = 0.1, Decimal128("0.1"), "0.10000000000000001", None
    db = bind("a: NUMBER, b: NUMBER", [{"a": a, "b": b} for a in numbers for b in numbers])
    assert kept(db, "a = b") == [0, 1, 4, 5, 10]
    assert kept(db, "a < b") == [2, 6]


def test_booleans_and_their_text(bind):
    db = bind("v: BOOLEAN", values_of_v(True, False, " TRUE", "false", "1", "0"))
    assert kept(db, "v = true") == [0, 2, 4]
    check_comparisons(db, "true", "false")


def test_a_date_is_a_bson_dates_day_or_iso_text(bind):
    stored = datetime(2024, 3, 1), datetime(2024, 3, 1, 23, 59, 59, 999000), "2024-03-01", datetime(2024, 3, 2)
    db = bind("v: DATE", values_of_v(*stored, datetime(1960, 1, 1, 20), " 1960-01-01 "))
    assert kept(db, "v = DATE '2024-03-01'") == kept(db, "v = '2024-03-01'") == [0, 1, 2]
    assert kept(db, "YEAR(v) = 1960 ∧ MONTH(v) = 1 ∧ DAY(v) < 2") == [4, 5]
    check_comparisons(db, "DATE '2024-03-01'", "DATE '1960-01-01'")


def test_a_timestamp_keeps_its_microseconds_and_applies_its_offset(bind):
    texts = (
        "2024-03-01T18:30:00.123+09:00",
        "2024-03-01T09:30:00.123456000Z",
        "2024-03-01T09:30",
        "1969-12-31T23:59:59.5",
    )
    db = bind("v: TIMESTAMP", values_of_v(datetime(2024, 3, 1, 9, 30, 0, 123000), *texts))
    assert kept(db, "v = TIMESTAMP '2024-03-01T09:30:00.123Z'") == [0, 1]
    assert kept(db, "v = TIMESTAMP '2024-03-01T09:30:00.123456Z'") == [2]
    check_comparisons(db, "TIMESTAMP '2024-03-01T09:30:00.123001Z'", "TIMESTAMP '1969-12-31T23:59:59.5Z'")


def test_like(bind):
    db = bind("v: STRING", values_of_v("abc", "a.c", "a\nc", "abc\n", "5%", "55", "a\\c", "a🙂c", "ABC", "(a*"))
    assert kept(db, "v LIKE 'a.c'") == [1]
    assert kept(db, "v LIKE 'abc'") == [0]
    assert kept(db, "v LIKE 'a%c'") == kept(db, "v LIKE 'a_c'") == [0, 1, 2, 6, 7]
    assert kept(db, r"v LIKE '%\\%'") == [6]
    assert kept(db, "v LIKE '(a*'") == [9]
    for pattern in ("", "%", "%%", "_", "%b%c%", "%c", "5%", "%_%_%_%_"):
        kept(db, f"v NOT LIKE '{pattern}'")


def test_like_with_many_wildcards_does_not_backtrack(bind):
    db = bind("v: STRING", values_of_v("a" * 3000, "a" * 3000 + "b"))
    assert ids(db.relation(f"σ v LIKE '{'%a' * 20}%b' (T)")) == [1]


def test_a_literal_that_starts_with_a_dollar_is_text(bind):
    db = bind("v: STRING, n: STRING", [{"v": "$n", "n": "x"}, {"v": "x", "n": "x"}, {"v": "$$ROOT"}])
    assert kept(db, "v = '$n'") == kept(db, "v LIKE '$n'") == [0]
    assert kept(db, "v ∉ {'$n', '$$ROOT'}") == kept(db, "v > '$n'") == [1]
    assert {row[0] for row in db.relation("π '$n' (T)").to_list()} == {"$n"}


@pytest.mark.parametrize("name", ["a.b", "$price", "up%", 'it\'s "x"', "c0", "0"])
def test_awkward_field_names(bind, name):
    documents = [{name: 1}, {name: "2"}, {"a": {"b": 2}, "price": 2}]
    db = bind(f"`{name}`: NUMBER", documents)
    assert kept(db, f"`{name}` = 2") == [1]
    assert kept(db, f"`{name}` = NULL") == [2]


def test_a_collections_collation_is_not_inherited(bind, mongo_db):
    mongo_db.create_collection("t", collation={"locale": "en", "strength": 1}).create_index("v")
    db = bind("v: STRING", values_of_v("a", "A", "á", "B"))
    assert kept(db, "v = 'a'") == [0]
    assert kept(db, "v < 'a'") == [1, 3]


def test_compound_conditions(bind):
    db = bind("n: NUMBER, s: STRING", [{"n": n, "s": s} for n in (1, "2", None) for s in ("x", "y", None)])
    assert kept(db, "¬(n = 1 ∧ s = 'x')") == [1, 3, 4, 5, 7]
    assert kept(db, "¬(n = 1 ∨ s = 'x')") == [4]
    for test in ("n > 1 ∨ s = 'x'", "(n = NULL ∨ s ≠ 'x') ∧ ¬(n ≥ 2 ∧ s LIKE 'y%')", "s = 'x' ∨ s = NULL"):
        kept(db, test)
    for test in ("(n > 1) = (s = 'x')", "Coalesce(n, 2) = 2", "IIf(s = 'x', n, 5) > 1", "(n = 1) = NULL"):
        kept(db, test)


def test_two_date_fields(bind):
    days = datetime(2024, 3, 1, 12), "2024-03-01", "2024-03-02", None
    db = bind("a: DATE, b: DATE", [{"a": a, "b": b} for a in days for b in days])
    assert kept(db, "a < b") == [2, 6]
    assert kept(db, "¬(a = b)") == [2, 6, 8, 9]


@pytest.mark.parametrize(
    ("test", "reason", "expected"),
    [
        ("a + 0.2 = 0.3", "arithmetic rounds", [0]),
        ("UCase(s) = 'É'", "upper", [0]),
        ("s = '[1]'", "JSON", [1]),
        ("a < 0.12345678901234567890123456789012345", "34 digits", [0]),
    ],
)
def test_what_is_not_exact_there_runs_here_and_says_why(bind, test, reason, expected):
    db = bind("a: NUMBER, b: NUMBER, s: STRING", [{"a": 0.1, "b": Decimal128("0.1"), "s": "é"}, {"a": 1, "s": [1]}])
    relation = db.relation(f"σ {test} (T)")
    assert reason in relation.explain()
    assert ids(relation) == expected


MISFITS = [
    (
        "NUMBER",
        "v = 5",
        [1],
        ["seven", "", "NaN", "1,000", True, [1, 2], [], {}, ObjectId("1" * 24), Decimal128("NaN")],
    ),
    ("BOOLEAN", "v = true", [False], ["yes", 1, [False], MinKey()]),
    (
        "DATE",
        "v > DATE '2030-01-01'",
        ["2024-03-01"],
        ["2023-02-29", "2024-3-1", "2024-03-01T09:00", 5, DatetimeMS(-(2**55))],
    ),
    ("TIMESTAMP", "v = NULL", [datetime(2024, 3, 1)], ["2024-03-01", "2024-03-01T24:00", "2024-03-01T09:30.5", [], 5]),
]


@pytest.mark.parametrize(("type_", "test", "fitting", "misfits"), MISFITS, ids=[each[0] for each in MISFITS])
def test_a_misfit_is_an_error_that_no_filter_hides(bind, mongo_db, type_, test, fitting, misfits):
    db = bind(f"v: {type_}", values_of_v(*fitting))
    mongo_db.t.create_index("v")
    for misfit in misfits:
        mongo_db.t.replace_one({"id": 99}, {"id": 99, "v": misfit}, upsert=True)
        for query in ("T", f"π id (σ {test} (T))", f"π id (σ ¬({test}) (T))"):
            with pytest.raises(relix.QueryExecutionError, match=f"field 'v' holds .*{type_}"):
                db.relation(query).to_list()
        assert ids(db.relation("π id (σ id > 50 (T))")) == [99]


def test_numeric_text_that_the_server_would_round_is_not_compared_there(bind):
    db = bind("v: NUMBER", values_of_v("1." + "0" * 34 + "1", 1, 0))
    assert kept(db, "v = 1") == [1]
    result = db.relation("σ v > 0.5 (T)").run()
    assert [event.rows for event in result.events if event.code == "SCAN"] == [2]


@pytest.mark.parametrize(
    "test",
    [
        "n = 5",
        "n ∈ {5, 7.1}",
        "n > 297 ∧ s ≠ 'x'",
        "n > 10 ∧ n < 14",
        "n = NULL",
        "s = 'k5'",
        "s LIKE 'k29%'",
        "s ≥ 'k97'",
        "d = DATE '2005-01-01'",
        "d ≥ DATE '2005-01-01' ∧ d < DATE '2008-01-01'",
        "n = 5 ∨ s = 'k7'",
    ],
)
def test_an_index_serves(bind, mongo_db, test):
    documents = [{"n": n, "s": f"k{n}", "d": datetime(2000 + n, 1, 1)} for n in range(300)]
    db = bind("n: NUMBER, s: STRING, d: DATE", documents)
    for field in "nsd":
        mongo_db.t.create_index(field)
    assert work_of(mongo_db, db.relation(f"σ {test} (T)").explain()) < 20

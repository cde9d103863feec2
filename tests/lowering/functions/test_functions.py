"""What random trees do not reach: floating point, and the whole of Unicode."""

import math
import re
import sys
import unicodedata
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from tests.properties.reference.functions import WHITE_SPACE
from tests.support.lowering import value

ASSIGNED = [c for c in map(chr, range(1, sys.maxunicode + 1)) if unicodedata.category(c) not in ("Cn", "Cs", "Co")]
# The cased letters that Python 3.14 knows and DuckDB does not. Relix leaves them as they are, on every Python.
UNICODE_16 = re.compile("[\u1c89\u1c8a\ua7cb-\ua7cd\ua7da-\ua7dc\U00010d50-\U00010d85]")


@pytest.fixture
def applied(tmp_path):
    def apply(function, texts):
        pq.write_table(pa.table({"s": texts}), tmp_path / "texts")
        with relix.open(base_dir=tmp_path) as session:
            session.define('source T from parquet("texts");')
            return session.relation(f"π {function}(s) (T)").to_arrow().column(0).to_pylist()

    return apply


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Sqr(2)", math.sqrt(2)),
        ("Sqr(0)", 0),
        ("Log(10)", math.log(10)),
        ("Exp(-1.5)", math.exp(-1.5)),
        ("Exp(-1000)", 0),
        ("Power(0, 0)", 1),
        ("Power(-2, 3)", -8),
        ("Power(2, -0.5)", 2**-0.5),
        ("Sin(1)", math.sin(1)),
        ("Cos(1)", math.cos(1)),
        ("Tan(1)", math.tan(1)),
        ("Atn(1) * 4", math.pi),
        ("Sqr(2) + 0.5", math.sqrt(2) + 0.5),
    ],
)
def test_floating_functions_give_floats(expression, expected):
    result = value(expression)
    assert isinstance(result, float)
    assert result == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Round(Sqr(6.25))", 3),
        ("Round(-Sqr(6.25))", -3),
        ("Int(-Sqr(2))", -2),
        ("Fix(-Sqr(2))", -1),
        ("(Sqr(4) = 2)", True),
        ("CStr(Sqr(2))", "1.4142135623730951"),
        ("CStr(Sqr(4))", "2"),
        ("CStr(Power(10, 22))", "10000000000000000000000"),
        ("CStr(Power(2, -20))", "0.00000095367431640625"),
        ("CStr(-Sqr(0))", "0"),
        ("Sqr(NULL)", None),
        ("CDbl('0.1234567890123456789')", Decimal("0.1234567890123456789")),
    ],
)
def test_floats_meet_exact_functions(expression, expected):
    assert value(expression) == expected


@pytest.mark.parametrize(("function", "mapping"), [("UCase", str.upper), ("LCase", str.lower)])
def test_case_mapping_is_pythons(applied, function, mapping):
    texts = [*ASSIGNED, "straße", "ΟΔΥΣΣΕΥΣ", "ΑΣ ΑΣ.", "Σ", "Α'Σ", "ΑΣ'Α", "1Σ", "ǅİﬁŉ"]
    known = set(ASSIGNED)
    # A newer Unicode than Python's may give an old letter a new partner.
    wrong = {
        text: found
        for text, found in zip(texts, applied(function, texts), strict=True)
        if found != mapping(text) and known.issuperset(found) and not UNICODE_16.search(text + mapping(text))
    }
    assert wrong == {}


def test_trim_strips_white_space_and_nothing_else(applied):
    characters = [c for c in ASSIGNED if c < "\u3100"]
    trimmed = applied("Trim", [f"{c}x{c}" for c in characters])
    assert "".join(c for c, text in zip(characters, trimmed, strict=True) if text == "x") == WHITE_SPACE


def test_text_is_counted_in_code_points(applied):
    texts = ["🙂", "e\u0301", "👩‍💻", "a\r\n"]
    assert applied("Len", texts) == [1, 2, 3, 3]
    assert value("Right('e\u0301', 1) + Mid('👩‍💻', 3)") == "\u0301💻"


def test_a_divided_duration_is_rounded_once(db):
    just_below_half = db.relation("π DURATION 'PT100000S' / 200000000001, DURATION 'PT1S' / 3, CDbl('0e999') (UNIT)")
    assert [str(value) for value in just_below_half.to_list()[0]] == ["0:00:00", "0:00:00.333333", "0"]

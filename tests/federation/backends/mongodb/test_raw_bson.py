"""The columns that are read from raw BSON, against those made of pymongo's own Python values. No server is needed."""

import json
import random
import re
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from uuid import UUID

import bson
import pytest
from bson import Binary, Code, DatetimeMS, Decimal128, Int64, MaxKey, MinKey, ObjectId, Regex, Timestamp
from bson.raw_bson import RawBSONDocument

import relix
from relix_dialects.types import Converted, ListOf, Plain, StructOf
from relix_federation.backends.mongodb.bson_columns import to_column
from relix_federation.backends.mongodb.raw_bson import Buffer, elements_of
from relix_federation.backends.mongodb.to_arrow import DECODING, to_arrow

NUMBERS = [0, -7, Int64(-(2**63)), 0.1, -0.0, 1e300, 5e-324, 2.0, float("nan"), float("-inf"), 1e21, 123456789.125]
NUMBERS += map(Decimal128, ("1.50", "-0.001", "1E+3", "1E-30", "9" * 34, "0E-8", "-12345678901234567890.1234"))
TEXTS = ["", "é🙂", 'a"b\\c', "\n\t\r", "\0\x1f", ObjectId(bytes(range(12))), Binary.from_uuid(UUID(int=2**127 + 5))]
DATES = [datetime.min, datetime(1969, 12, 31, 23, 59, 59, 999000), datetime(2024, 3, 1), datetime(9999, 12, 31, 1)]
OTHERS = [True, False, b"", b"ab", Binary(b"x", 2), Regex("a", "i"), Code("f"), Code("f", {"a": 1}), Timestamp(1, 2)]
OTHERS += [MinKey(), MaxKey(), DatetimeMS(2**60)]
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|@timestamp:([^Z]*)Z|(-?[0-9][-+.0-9eE]*)(d?)')


def any_value(draw, depth=0):
    shape = draw.random() if depth < 3 else 1
    if shape < 0.2:
        return [any_value(draw, depth + 1) for _ in range(draw.randrange(4))]
    if shape < 0.4:
        return {
            name: any_value(draw, depth + 1) for name in draw.sample(["a", "", 'é"', "long name"], draw.randrange(4))
        }
    return draw.choice(draw.choice([NUMBERS, TEXTS, DATES, NUMBERS, TEXTS, OTHERS, [None]]))


def _by_value(token):
    if token[1]:
        return repr(datetime.fromisoformat(token[1]))
    return f"{Decimal(token[2]).as_integer_ratio()}{token[3]}" if token[2] else json.dumps(json.loads(token[0]))


def check(type_, values):
    """Gives how many values were made Python objects."""
    raw = b"".join(bson.encode({"c1": 1, **({} if each is ... else {"c0": each}), "c00": "x"}) for each in values)
    buffer, slow = Buffer(raw), []

    def convert(left):
        slow.extend(left)
        return to_arrow(left, type_, "v")

    found = to_column(elements_of(buffer, buffer.documents())[0].named("c0"), len(values), type_, True, convert)
    expected = to_arrow([each.get("c0") for each in bson.decode_all(raw, DECODING)], type_, "v")
    assert found.type == expected.type
    is_json = type_ in (Plain.ANY, Plain.NUMBER) or isinstance(type_, Converted)
    read = (lambda text: text and _TOKEN.sub(_by_value, text)) if is_json else (lambda value: value)
    assert list(map(read, found.to_pylist())) == list(map(read, expected.to_pylist()))
    return len(slow)


nested = partial(Converted, Plain.ANY, label="v")


@pytest.mark.parametrize(
    ("type_", "values", "slow"),
    [
        (Plain.NUMBER, [*NUMBERS, "7.5"], 3),
        (Plain.STRING, [*TEXTS, 7, Int64(8), 2.5, [1]], 2),
        (Plain.BOOLEAN, [True, False, "1"], 1),
        (Plain.BINARY, [b"", b"ab", Binary(b"x", 2), TEXTS[-1]], 1),
        (Plain.DATE, [*DATES, "2024-03-01"], 1),
        (Plain.TIMESTAMP, DATES, 0),
        (Plain.TIME, ["09:30"], 1),
        (nested(ListOf(Plain.NUMBER)), [[], [1, None, 2.5], ["3"]], 1),
        (
            nested(StructOf((("a", Plain.STRING), ("b", ListOf(Plain.TIMESTAMP))))),
            [{}, {"b": DATES, "A": 1}, {"a": 1}],
            1,
        ),
        (Plain.ANY, [{"a": [{}, [], {"b": "x"}]}, list(range(500)), [datetime.min + timedelta(1)]], 1),
    ],
)
def test_usual_values_need_no_python_object(type_, values, slow):
    assert check(type_, [None, *values, ...]) == slow


@pytest.mark.parametrize("seed", range(5))
def test_random_documents(seed):
    draw = random.Random(seed)
    values = [any_value(draw) for _ in range(400)]
    assert check(Plain.ANY, values) < len(values) / 2
    check(Plain.STRING, values)


def test_a_document_that_gives_a_field_twice_is_an_error(connected, mongo_db):
    fields = b"".join(bson.encode(each)[4:-1] for each in ({"_id": 1}, {"a": 1}, {"a": 2}))
    mongo_db.t.insert_one(RawBSONDocument((len(fields) + 5).to_bytes(4, "little") + fields + b"\0"))
    with pytest.raises(relix.QueryExecutionError, match="gives the field 'a' twice"):
        connected.relation("docs.t").to_list()

"""The functions of text against the reference, with arguments that differ by row and with constants."""

import itertools
from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest

import relix
from relix import col
from tests.properties.reference.signatures import COUNT
from tests.properties.reference.texts import ARGUMENTS, SCORES, TEXTS
from tests.properties.reference.values import STRING, RunError, UndeterminedError
from tests.support.lowering import column, rows, value

pytestmark = pytest.mark.slow

SAMPLES = {
    STRING: [None, "", "a", "ab", "a,b,,ab", ",", "e\u0301🙂 ΟΔΟΣ-ßa İb", "Ab1\nb\0", "Ashcraft", "hPfy b", "aBab12 x"],
    COUNT: [None, -3, -1, 0, 1, 2, 5, 224, 512],
}
FUNCTIONS = {**TEXTS, **SCORES}
CALLS = [(name, each) for name in FUNCTIONS for each in FUNCTIONS[name].signatures if set(each) <= set(SAMPLES)]


def outcomes(name, signature):
    choices = [
        [None, *ARGUMENTS[name, at]] if (name, at) in ARGUMENTS else SAMPLES[t] for at, t in enumerate(signature)
    ]
    every = list(itertools.product(*choices))
    for given in Random(0).sample(every, min(len(every), 400)):
        try:
            yield given, FUNCTIONS[name](*(Fraction(each) if type(each) is int else each for each in given))
        except RunError:
            yield given, RunError
        except UndeterminedError:
            continue


@pytest.mark.parametrize(("name", "signature"), CALLS, ids=[f"{name}-{len(each)}" for name, each in CALLS])
def test_it_agrees_with_the_reference(db, name, signature):
    def table(cases):
        return db.table(f"T{next(numbers)}", [dict(zip(names, given, strict=True)) for given, _ in cases])

    numbers, names, cases = itertools.count(), "abcd"[: len(signature)], list(outcomes(name, signature))
    sound, failing = ([each for each in cases if (each[1] is RunError) == fails] for fails in (False, True))
    call = relix.fn(name, *map(col, names))
    assert [found for (found,) in table(sound).project(call).to_list()] == [expected for _, expected in sound]
    constant = [relix.fn(name, *given).alias(f"c{at}") for at, (given, _) in enumerate(sound[:8])]
    assert list(db.relation("UNIT").project(*constant).to_list()[0]) == [expected for _, expected in sound[:8]]
    for case in failing[:1]:
        for relation in (table([case]).project(call), db.relation("UNIT").project(relix.fn(name, *case[0]))):
            with pytest.raises(relix.QueryExecutionError, match=name):
                relation.to_list()


def test_the_scores_of_random_words(db):
    random = Random(1)
    pairs = [{side: "".join(random.choices("abcé🙂", k=random.randint(0, 9))) for side in "ab"} for _ in range(500)]
    found = db.table("T", pairs).project(*(f"{name}(a, b)" for name in SCORES)).to_list()
    assert list(map(list, found)) == [[score(*pair.values()) for score in SCORES.values()] for pair in pairs]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("UPPER('ß') + LOWER('É') + CHAR(65) + SUBSTR('abc', 0, 2) + REPLICATE('x', 2)", "SSéAaxx"),
        ("LENGTH('é ') + CHAR_LENGTH('🙂')", 3),
        ("SUBSTRING('abc', -2147483648, 2147483647) + SUBSTRING('abc', 2, 2147483647)", "bc"),
        ("CONCAT(NULL)", ""),
        ("CONCAT(2.50, [1, NULL], DATE '2024-03-01', false)", "2.5[1, NULL]2024-03-01false"),
        ("CONCAT_WS(NULL, 'a')", None),
        ("CONCAT_WS('-', NULL, '', 1)", "-1"),
        ("REGEXP_COUNT('aab', 'a*')", 3),
        ("REGEXP_SUBSTR('b', 'a*')", ""),
        ("REGEXP_SUBSTR('aXbX', 'a.*?X')", "aX"),
        ("REGEXP_LIKE('É', 'é', 'i')", True),
        (r"REGEXP_REPLACE('a.b', '\\Q.', '\\1\\&\\&\\')", "a..\\b"),
        (r"REGEXP_REPLACE('abc', '\\B', '-', 'g')", "a-b-c"),
        (r"REGEXP_REPLACE('éabc', '\\Bb', '-')", "éa-c"),
        ("IIf(1 = 2, REGEXP_LIKE('a', '('), false)", False),
        ("IIf(1 = 2, REPEAT('abc', 2000000000), '')", ""),
        ("CARDINALITY([]) + ARRAY_LENGTH([NULL, 1], 1)", 2),
        ("ARRAY_LENGTH([1], NULL)", None),
        ("ARRAY_TO_STRING([], '-') + ARRAY_TO_STRING([NULL], '-')", ""),
        ("ARRAY_TO_STRING([1, NULL, [2]], '-', '?') + ARRAY_TO_STRING([NULL, 3], '-', NULL)", "1-?-[2]3"),
        ("ARRAY_TO_STRING([1], NULL)", None),
        ("JSON_EXTRACT('[0.1234567890123456789012]', '$[0]')", Decimal("0.1234567890123456789012")),
        ("""JSON_EXTRACT(' {"a": [1, "1", null, {}]} ', '$')""", {"a": [1, "1", None, {}]}),
        ("""JSON_QUERY('{"a": "[1]"}', '$.a')""", None),
        (r"""JSON_VALUE('{"": {"*": {"a.b[0]": {"é": " \\u00e9\\"1 "}}}}', '$.""."*"."a.b[0]".é')""", ' é"1 '),
        ("JSON_VALUE('[1]', '$[99999999999999999999999]')", None),
        *((f"JSON_VALUE('[1, {rest}', '$[0]')", None) for rest in ("NaN]", "-Infinity]", "]", "01]", "2] x", "nul]")),
        ("""JSON_VALUE('[1, null,null, "NaN,]", true]', '$[0]')""", "1"),
    ],
)
def test_edges(expression, expected):
    assert value(expression) == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("REGEXP_LIKE('a', '(?<=a)b')", "no look-around"),
        (r"REGEXP_COUNT('a', '(a)\\1')", "no back-references"),
        ("REGEXP_LIKE('a', '[^]')", "cannot use the pattern"),
        ("REGEXP_SUBSTR('a', '[a')", r"REGEXP_SUBSTR cannot use the pattern '\[a': it is not"),
        (r"REGEXP_SUBSTR('é', '\\C')", "cannot use the pattern"),
        (r"REGEXP_REPLACE('aéb', '\\B', '-', 'g')", "not ASCII"),
        ("REPEAT('abc', 2000000000)", "REPEAT would make more than 100,000,000"),
        ("LPAD('a', 2000000000)", "LPAD would make more"),
        ("CHAR(-1)", "CHAR has no character"),
        ("CARDINALITY('x')", "CARDINALITY needs an array, not the string 'x'"),
        ("ARRAY_LENGTH([1], 2)", "dimension"),
        ("ARRAY_TO_STRING({a: 1}, '')", "needs an array"),
        ("JSON_EXTRACT('{}', 'a')", "JSON_EXTRACT cannot follow the path 'a'"),
        ("JSON_QUERY('{}', '$[-1]')", "cannot follow"),
        ("('a' LIKE 'a!!!' ESCAPE '!')", "'a!!!' ends in its escape"),
    ],
)
def test_errors(expression, message):
    with pytest.raises(relix.QueryExecutionError, match=message):
        value(expression)


DOCUMENTS = (
    """J := { μ j (π ['{"v": 1.50}', '{"v": "x"}', '{"v": [1, 2]}', '{"v": {"w": true}}', '{', NULL] → j (UNIT)) };"""
)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("π JSON_EXTRACT(j, '$.v') (J)", [Decimal("1.5"), "x", [1, 2], {"w": True}, None, None]),
        ("π JSON_QUERY(j, '$.v') (J)", [None, None, [1, 2], {"w": True}, None, None]),
        ("π JSON_EXTRACT(j, '$.v') * 2 (σ JSON_EXTRACT(j, '$.v') = 1.5 (J))", [3]),
        ("π v.w (σ v.w = true (π JSON_QUERY(j, '$.v') → v (J)))", [True]),
        ("μ v (π JSON_QUERY(j, '$.v') → v (σ j LIKE '%[%' (J)))", [1, 2]),
        ("γ SUM(JSON_EXTRACT(j, '$.v[1]')) (J)", [2]),
        ("π n (J ⨝ JSON_EXTRACT(j, '$.v[1]') = n (π 2 → n (UNIT)))", [2]),
        ("π JSON_EXTRACT(j, '$.v') (σ j = 'none' (J))", []),
    ],
)
def test_each_json_value_has_its_own_type(query, expected):
    assert column(query, DOCUMENTS) == expected


@pytest.mark.parametrize(
    ("text", "pattern", "escape", "expected"),
    [
        ("5%", "5!%", "!", True),
        ("55", "5!%", "!", False),
        ("a!_", "a!é_", "é", True),
        ("a!b", "a!é_", "é", False),
        ("a\\b", "\\a\\\\_", "\\", True),
        ("%x", "%%_", "%", True),
        ("_x", "__%", "_", True),
        ("^\n", "^^^\n", "^", True),
        (None, "!", "!", None),
    ],
)
def test_like_with_an_escape(db, text, pattern, escape, expected):
    tests = [col("s").like(each, escape).alias(name) for name, each in (("fixed", pattern), ("varying", col("p")))]
    relation = db.table("T", [{"s": text, "p": pattern}]).project(*tests)
    assert db.relation(relation.render()).node == relation.node
    assert tuple(relation.to_list()[0]) == (expected, expected)


def test_an_escape_is_one_character(db):
    for escape in ("''", "'ab'", "s"):
        with pytest.raises(relix.ParseError):
            db.relation(f"σ 'a' LIKE 'a' ESCAPE {escape} (UNIT)")
    with pytest.raises(relix.AnalysisError, match="one character"):
        col("s").like("a", "ab")


def test_a_bad_pattern_stays_behind_its_guard():
    tables = "A := { μ s (π ['a'] → s (UNIT)) }; B := { μ t (π ['b'] → t (UNIT)) };"
    assert rows("σ s LIKE '!' ESCAPE '!' ∨ s ~ '(' (A ⨝ s = t B)", tables) == []
    assert rows("σ s LIKE '!' ESCAPE '!' (A ⨝ s = t B)", tables) == []


def test_a_call_that_cannot_fail_moves_below_a_join(db):
    db.table("A", [{"s": "a"}])
    db.table("B", [{"t": "a"}])
    for test, moves in (
        ("s ~ '^a'", True),
        ("Left(s, 1) = 'a'", True),
        ("s ~ '('", False),
        ("Left(s, -1) = ''", False),
    ):
        assert db.relation(f"σ {test} (A ⨝ s = t B)").optimized().explain().startswith("Join") == moves

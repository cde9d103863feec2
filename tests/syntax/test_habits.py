"""Errors in text that is written as SQL, pandas or Python would have it."""

from datetime import date

import pytest

import relix
from relix.syntax import foreign_names

SLIPS = """
SELECT * FROM R                          => from_sql
SELECT x, s FROM R WHERE x > 1           => --sql
select count(*) from R                   => from_sql
SELECT TOP 5 * FROM R                    => from_sql
WITH w AS (SELECT 1) SELECT * FROM w     => from_sql
FROM R                                   => from_sql
SELECT x IN (SELECT x FROM S) (R)        => from_sql
INSERT INTO R VALUES (1)                 => write_table
CREATE VIEW v AS SELECT 1                => V := {
SHOW TABLES                              => :tables
DESCRIBE R                               => :schema
R WHERE x > 1                            => SELECT a > 1 (R)
FILTER x > 1 (R)                         => SELECT a > 1 (R)
R GROUP BY s                             => GROUP k, SUM(a) (R)
GROUP s, SUM(x) HAVING SUM(x) > 1 (R)    => filter above the GROUP
GROUP s, SUM(x) (R) HAVING x > 1         => filter above the GROUP
R ORDER BY x                             => SORT a DESC (R)
R LIMIT 5                                => LIMIT 5 (R)
R JOIN S ON R.x = S.x                    => between the operator and its right input
R LEFT JOIN S ON R.x = S.x               => LJOIN
R INNER JOIN S                           => R >< R.k = S.k S
R FULL OUTER JOIN S                      => FJOIN
R CROSS JOIN S                           => leave out JOIN
R, S                                     => CROSS
R r JOIN S s                             => RENAME r (R)
SELECT x, s (R)                          => PROJECT a, b (R)
SELECT * (R)                             => PROJECT a, b (R)
SELECT x (R)                             => PROJECT
SELECT DISTINCT x (R)                    => DISTINCT (PROJECT
PROJECT COUNT(*) (R)                     => GROUP COUNT(*) (R)
PROJECT z = x + 1 (R)                    => -> b
PROJECT x AS z (R)                       => ->
PROJECT x::text (R)                      => CAST(
PROJECT x ** 2 (R)                       => Power(
PROJECT x // 2 (R)                       => Int(x / y)
PROJECT 1 if x > 1 else 0 (R)            => CASE WHEN
PROJECT RANK() OVER (ORDER BY x) (R)     => WINDOW RANK()
PROJECT IFNULL(x, 0) (R)                 => Coalesce(
PROJECT s.upper() (R)                    => UPPER(s
SELECT x == 1 (R)                        => '='
SELECT x > 1 && y > 1 (R)                => AND
SELECT x > 1 || y > 1 (R)                => OR
SELECT ~(x > 1) (R)                      => NOT
SELECT x = None (R)                      => IS NULL
SELECT x is not None (R)                 => IS NULL
SELECT x > @least (R)                    => $name
SELECT s.str.contains("a") (R)           => LIKE "%text%"
SELECT x.isna() (R)                      => IS NULL
GROUP s, mean(x) (R)                     => AVG(x)
GROUP s, x.sum() (R)                     => SUM(x)
df[df.x > 1]                             => SELECT a > 1 (R)
df.groupby("s").sum()                    => GROUP s, SUM(x) (R)
R.head()                                 => LIMIT 5 (R)
pd.read_csv("a.csv")                     => source T from csv
"a.csv"                                  => -i T=FILE
R |> WHERE x > 1                         => operators nest
"""


@pytest.fixture(scope="module")
def db():
    with relix.open() as db:
        db.table("R", [{"x": 1, "y": 2, "rank": 1, "s": "12", "d": date(2024, 3, 1), "tags": [1]}])
        db.table("S", [{"x": 1}])
        yield db


def hint_of(analyse, text):
    with pytest.raises((relix.ParseError, relix.AnalysisError)) as raised:
        analyse(text)
    return raised.value.hint or ""


@pytest.mark.parametrize(("text", "hint"), [line.split(" => ") for line in SLIPS.strip().split("\n")])
def test_a_slip_gets_the_relix_spelling(db, text, hint):
    assert hint in hint_of(db.relation, text.strip())


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("SELECT * FROM R WHERE s = 'a';", "from_sql"),
        ("query { SELECT x FROM R };", "from_sql"),
        ("V := SELECT x FROM R;", "from_sql"),
        ("v = R;", "v := {"),
        ("import pandas as pd", "not Python"),
    ],
)
def test_so_does_one_in_a_script(db, text, hint):
    assert hint in hint_of(db.script, text)


def test_a_method_takes_a_clause_without_its_keyword(db):
    assert hint_of(db.relation("R").select, "WHERE x > 1") == "leave out WHERE"
    assert hint_of(db.relation("R").sort, "ORDER BY x") == "leave out ORDER BY"


@pytest.mark.parametrize(
    "text", ["SELECT x IS DISTINCT FROM y R", "SELECT EXTRACT(YEAR FROM d) == 1 (R)", "SELECT from == 1 (R)"]
)
def test_relix_with_a_from_is_not_taken_for_sql(db, text):
    assert "SQL" not in hint_of(db.relation, text)


def test_every_suggestion_is_relix(db):
    for value in foreign_names.FUNCTIONS.values():
        assert db.relation(f"PROJECT ({value}) -> v (R)").columns == ["v"]
    for aggregate in foreign_names.AGGREGATES.values():
        assert db.relation(f"GROUP {aggregate} -> v (R)").columns == ["v"]
    for relation in foreign_names.OPERATORS.values():
        assert db.relation(relation).columns

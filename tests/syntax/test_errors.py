import pytest

from relix.errors import ParseError
from relix.syntax.parser.parse import parse_relation, parse_script
from tests.support.wording import in_any_python

EXPRESSIONS = [
    "",
    "σ a > (R)",
    "σ ok (R)",
    "σ a > 1 ∧ IsNull(b) (R)",
    "σ a == 1 (R)",
    "σ a < b < c (R)",
    "σ a = 1 && b = 2 (R)",
    "σ a = 1 ADN b = 2 (R)",
    "σ a = “x” (R)",
    "σ a = 'x (R)",
    r"σ a = '\d' (R)",
    "σ a = .5 (R)",
    "σ a = 1e1000 (R)",
    "σ a = \u200b1 (R)",
    "σ `` = 1 (R)",
    "σ a = ${X} (R)",
    "σ d = DATE '2023-02-29' (R)",
    "σ d = DURATION 'P1.5M' (R)",
    "σ d = TIMESTAMPTZ '2024-01-01' (R)",
    "σ d = TIMESTAMP WITH TIME ZONE '2024-01-01T25:00Z' (R)",
    "τ s COLLATE german (R)",
    "σ a BETWEEN 1 (R)",
    "σ EXISTS (S) (R)",
    "π (1, 2) (R)",
    "σ (a, b) = (1, 2, 3) (R)",
    "σ (a, b) IN (π a, b (S)) (R)",
    "σ a LIKE b ESCAPE c (R)",
    "λ 1, 1 OFFSET 2 (R)",
    "π Left(s FROM 2) (R)",
    "π * → a (R)",
    "π a AS b (R)",
    "π a > 1 → big (R)",
    "π a − b (R)",
    "π {order: 1} (R)",
    "PROJCT a (R)",
    "SELECT a FROM R",
    "τ s(R)",
    "λ 1.5 (R)",
    "λ 9223372036854775808 (R)",
    "γ SUM(a), k (R)",
    "γ SUM(*) (R)",
    "γ ARGMAX(a) (R)",
    "ρ (a, b → c) (R)",
    "\u00b5 tags (R)",
    "A - B",
    "A Δ B",
    "A UNOIN B",
    "A UNION ALL B",
    "A ⋈ A.k = B.k B",
    "A ⨝ B",
    "A JOIN B ON A.k = B.k",
    "δ (Top)",
    "δ (R",
    "δ (R) /* open",
    "A IJOIN OVERLAP (a, b, c, d) B",
    "WINDOW ROWNUMBER() SORT a AS n (R)",
    "WINDOW RANK(a) SORT a AS n (R)",
    "WINDOW RANK() PER k SORT a AS n (R)",
    "ROLLING SUM(a) OVER 0 ROWS SORT a AS n (R)",
]

SCRIPTS = [
    "query A",
    "A := { R }\nB := { R };",
    "def f(): NUMBER := 1;",
    "source := { R };",
    "qurey A;",
    "query relix.plan;",
    "# a comment\nquery A;",
    "query A; namespace n;",
    "query A; env;",
    "source S from csv('s.csv') { };",
    'source S from csv("s.csv");',
    'source S from cvs("s.csv") { };',
    'source S from csv("s.csv) { };\nsource T from csv("t.csv") { };',
    'source S from csv("s.csv") { heder: true };',
    'source S from csv("s.csv") { header: "yes" };',
    'source S from csv("s.csv") { schema: { a: NUMBR } };',
    'source S from csv("s.csv") { schema: { a: INT } };',
    'source S from csv("s.csv") { schema: { a: DATETIME } };',
    'source S from csv("s.csv") { schema: { a: {} } };',
    'source S from csv("s.csv") { columns: [a], schema: { a: NUMBER } };',
    'source S from shop { table: "t" };',
    'source S from http { url: "https://example.com", auth: bearer("hunter2", "x") };',
    'connection c from database { uri: "x" };',
    'relate " " A.a -> B.b;',
    'relate "r" A -> B.b;',
    "V := { R } references { a -> B.b };",
    "T := [ a, b ];",
    "T := [\n| a | b |\n| 1 |\n];",
    "T := csv[\n a, , b\n];",
    "T := [\n| a |\n;",
]


def complaint(parse, text):
    with pytest.raises(ParseError) as caught:
        parse(text)
    return str(caught.value)


def test_faults_in_expressions(snapshot):
    assert in_any_python("\n\n".join(complaint(parse_relation, text) for text in EXPRESSIONS)) == snapshot


def test_faults_in_statements(snapshot):
    assert "\n\n".join(complaint(parse_script, text) for text in SCRIPTS) == snapshot


def test_an_error_gives_its_file_line_and_column():
    with pytest.raises(ParseError) as caught:
        parse_script("query A;\nquery { σ a = (R) ) };", "sales.relix")
    assert (caught.value.file, caught.value.line, caught.value.column) == ("sales.relix", 2, 19)


@pytest.mark.parametrize(
    "keys",
    [
        'url: "postgresql://ann:hunter2@db/shop" oops',
        'url: "postgresql://ann:a@hunter2/x@db/shop" oops',
        'url: "postgresql://ann:hunter2@db/shop',
        'url: "jdbc:postgresql://db/shop?user=ann&password=hunter2", oops: "x"',
        'url: "x", password: "a\\"hunter2" oops',
        'url: "x", pasword: "hunter2"',
        'url: "x", password "hunter2"',
        "url: \"x\", password: 'hunter2'",
        'url: "x", password: a!hunter2',
        "password: hunter2",
    ],
)
def test_an_error_quotes_no_password(keys):
    assert "hunter2" not in complaint(parse_script, f"connection c from database {{ {keys} }};")

import pytest

from relix.syntax.parser.parse import parse_script
from relix.syntax.render.renderer import render

SCRIPT = r"""
NAMESPACE shop; ENV FROM "a.env" USING "dev";
import "all.relix"; import A from "a.relix"; import { A, B, } from "b.relix";
import source from "s.relix"; import function f from "f.relix";
private connection wh from database { dialect: postgres url: "${WH}" };
connection docs from MongoDB { uri: "mongodb://localhost", database: "d", schema: "any key" };
source Bins from CSV("a\b \"c\".csv") {
    schema: { id: NUMBER at "$.id" [required], at: [STRING] `in stock`: { a: date, b: any, }, }
    references: { id -> wh.stock.bin, (id, at) -> Parts(a, b) }
};
source Saved from csv("s.csv") { skip: 2, header: false, nulls: ["NA", "-"], columns: [a, `b c`],
    delimiter: "," delimiter: ";" };
source P from parquet("p.parquet") { };
source J from json("j.json") { records: "a.b" };
source N from generator { lo: "1", hi: "3", name: "Range" };
source D from database { url: "sqlite:///d.db", table: "t", schema: { a: BOOLEAN } };
source T from wh { table: "public.t", schema: { a: TIMESTAMP } };
Top := { σ s = "}" /* } */ ∧ `}` = { a: 1 } (Bins) };
def twice(x: NUMBER): NUMBER := { x * 2 }; def big(x: any, y: date): BOOLEAN := { (x > 0) };
def bin(): relation := { Bins };
relate "holds" / "sits in" Bins.id [0..*] -> Parts(bin) [1..9];
relate symmetric "near" Bins(a, b) -> Bins(c, d);
Sizes := [ ignored
  | id | it's [x] |   -- a comment
  |:--:|---|
  | 1  | -- "]" | -- a comment | with a bar
  | 2  | ⊥
] schema { id: STRING } references { id -> Bins.id };
Cells := csv[
  a, b
  "1,5", " say ""hi"" "
  ,
];
private query Top; query { δ (`Top`) };
"""


def test_canonical_text(snapshot):
    assert "\n".join(map(render, parse_script(SCRIPT))) == snapshot


@pytest.mark.parametrize("ascii", [False, True])
def test_statements_parse_back(ascii):
    statements = parse_script(SCRIPT)
    assert parse_script("\n".join(render(each, ascii) for each in statements)) == statements


@pytest.mark.parametrize("text", ["", " \n", "-- nothing", "\ufeff/* nothing */"])
def test_a_script_may_be_empty(text):
    assert parse_script(text) == ()


def test_a_statement_string_keeps_its_backslashes():
    (source,) = parse_script(r'source S from json("a\n\"b\".json");')
    assert source.path == 'a\\n"b".json'


def test_windows_line_ends():
    assert parse_script(SCRIPT.replace("\n", "\r\n")) == parse_script(SCRIPT)


def test_a_lone_null_cell_survives_rendering():
    (table,) = parse_script('T := csv[\n a\n ""\n 1\n];')
    assert table.rows == (("",), ("1",))
    assert parse_script(render(table)) == (table,)

"""What a name means: order, replacement, namespaces, imports and privacy."""

import sqlite3
from contextlib import closing

import pytest

import relix
from relix.algebra.heading import Column, Heading
from relix.algebra.symbols import Statistics
from relix.algebra.types import NUMBER
from relix.analysis.declarations.fixtures import Fixtures
from relix.analysis.model import Model
from relix.syntax.parser.parse import parse_script


def table(name, number):
    return f"{name} := csv[\n n\n {number}\n];\n"


def numbers(relation):
    return sorted(row[0] for row in relation.to_list())


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    return written


def test_order_and_case_do_not_matter(db):
    first, second = db.script("query late; query { LATE }; Late := { π twice(n) (t) };" + table("T", 2) + TWICE)
    assert (first.label, second.label) == ("late", "<expression 2>")
    assert numbers(first) == [4]


TWICE = "def twice(x: NUMBER): NUMBER := { x * 2 };"


def test_a_new_declaration_reaches_earlier_views_but_not_earlier_relations(db):
    db.define(table("T", 1) + "V := { π twice(n) (T) }; W := { V };" + TWICE)
    before = db.relation("W")
    db.define(table("t", 5))
    assert numbers(db.relation("W")) == [10]
    db.define("def twice(x: NUMBER): NUMBER := { x + x + 1 };")
    assert (numbers(before), numbers(db.relation("W"))) == ([2], [11])


def test_a_script_that_fails_adds_nothing(db):
    db.define(table("T", 1) + "V := { π n (T) };")
    with pytest.raises(relix.AnalysisError, match="no column 'n'"):
        db.define(table("New", 2) + "T := csv[ other ];")
    assert numbers(db.relation("V")) == [1]
    with pytest.raises(relix.AnalysisError, match="unknown relation 'New'"):
        db.relation("New")


def test_a_def_hides_a_built_in_and_overloads_coexist(db):
    db.define("V := { π Round(2.4) (UNIT) };")
    db.define("def round(x: NUMBER): NUMBER := { 7 }; def ROUND(): NUMBER := { round(1) + 1 };")
    assert (numbers(db.relation("V")), numbers(db.relation("π round() (UNIT)"))) == ([7], [8])
    with pytest.raises(relix.AnalysisError, match="takes 0 or 1 arguments, not 2"):
        db.relation("π Round(1, 2) (UNIT)")


def test_a_parameter_hides_a_column_but_not_its_qualified_name(db):
    db.define(table("T", 3) + "def f(n: NUMBER): RELATION := { π n * 10 + T.n (T) };")
    assert numbers(db.relation("f(4)")) == [43]


def test_an_imported_file_finds_what_lies_beside_it(db, write):
    write("lib/n.csv", "n\n7\n")
    write("lib/base.relix", 'source N from csv("n.csv") { schema: { n: NUMBER } }; query Missing;')
    write("lib/more.relix", 'import source N from "base.relix"; More := { π n + 1 (N) };')
    (result,) = db.load(write("main.relix", 'import { N, More } from "lib/more.relix"; query { N ⊎ More };'))
    assert numbers(result) == [7, 8]


def test_a_file_is_loaded_once(db, write):
    write("c.relix", 'connection c from database { url: "sqlite:///c.db" };' + table("T", 1))
    write("a.relix", 'import "c.relix";')
    write("b.relix", 'import "./c.relix";')
    db.define(table("T", 2) + 'import "a.relix"; import "b.relix";').define('import "c.relix";')
    assert numbers(db.relation("T")) == [2]


def test_loading_a_file_again_replaces_what_it_said(db, write):
    rest = 'connection c from database { url: "sqlite:///c.db" }; relate "r" T.n -> T.n; query T;'
    db.load(write("main.relix", table("T", 1) + rest))
    assert numbers(db.load(write("main.relix", table("T", 2) + rest))[0]) == [2]


def test_private_names_do_not_collide(db, write):
    write("a.relix", "private " + table("T", 1) + "A := { T };")
    write("b.relix", "private " + table("T", 2) + "B := { T };")
    db.define('import "a.relix"; import "b.relix";')
    with pytest.raises(relix.AnalysisError, match=r"private to a\.relix"):
        db.relation("T")
    db.define(table("T", 3))
    assert numbers(db.relation("A ⊎ B ⊎ T")) == [1, 2, 3]


def test_namespaces(db, write):
    write("a.relix", "namespace a;" + table("T", 1) + "Own := { T };" + TWICE)
    write("b.relix", "namespace b;" + table("T", 2))
    db.define('import "a.relix"; import "b.relix";')
    with pytest.raises(relix.AnalysisError, match=r"write a\.T or b\.T"):
        db.relation("T")
    db.define(table("T", 3))
    assert numbers(db.relation("Own ⊎ B.t ⊎ T ⊎ π a.twice(n) (default.T)")) == [1, 2, 3, 6]


def test_a_database_source_is_a_connection_of_its_own(db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "d.db")) as database:
        database.executescript("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (4);")
    db.define('source T from database { url: "sqlite:///d.db", table: "t", schema: { n: NUMBER } };')
    assert numbers(db.relation("T")) == [4]


def test_a_long_chain_of_views_in_any_order(db):
    db.define("".join(f"V{n + 1} := {{ V{n} ∪ V{n} }};" for n in reversed(range(3000))) + table("V0", 1))
    assert db.relation("V3000").schema().names == ("n",)


def test_a_long_chain_of_imports(db, write):
    for n in range(1100):
        write(f"f{n}.relix", f'import "f{n + 1}.relix";')
    write("f1100.relix", table("T", 1))
    assert numbers(db.define('import "f0.relix";').relation("T")) == [1]


def test_what_a_declaration_does_not_affect_is_kept(tmp_path):
    class Catalog(list):
        fixtures = Fixtures()

        def describe(self, connection, name):
            self.append(name)
            return Heading((Column("n", NUMBER),)), Statistics()

        def expire(self):
            pass

        def has_changed(self, table):
            return False

    def extended(model, text):
        model, queries = model.extend_with(parse_script(text + "query Far; query Near;"), tmp_path)
        return model, *(tree.symbol for _, tree in queries)

    asked = Catalog()
    script = 'connection c from jdbc { url: "u" }; Far := { c.t }; Near := { c.t ∪ T };' + table("T", 1)
    model, far, near = extended(Model({}, asked, list, lambda body: {}), script)
    _, later_far, later_near = extended(model, table("T", 2))
    assert later_far is far
    assert later_near != near
    assert asked == ["t"]

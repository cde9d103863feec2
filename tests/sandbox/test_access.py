"""What text in a sandbox can read, and what it cannot."""

import bz2
import json
import pickle

import duckdb
import psycopg
import pytest

import relix
from relix.algebra import statements
from relix.algebra.node import node
from relix.analysis.declarations.sandbox import ALLOWED_STATEMENTS
from relix.syntax.parser.parse import parse_script
from relix.syntax.source_kinds import SOURCE_KINDS
from tests.support.servers.web import serving

DECLARATIONS = """
connection shop from database { url: "sqlite:///shop.db" };
source Orders from shop { table: "orders", schema: { id: NUMBER, item: STRING } };
private source Staff from csv("data/staff.csv") { header: true };
private def wanted(team: STRING): STRING := { team };
Reds := { π name (σ UCase(team) = "RED" (Staff)) };
Team := { π name, team (σ team = $team (Staff)) };
def first(t: STRING): STRING := { Left(t, 1) };
"""
REFUSED = "the sandbox does not allow"

STATEMENTS = {
    "csv": 'source X from csv("other.csv") { header: true };',
    "rejects": 'source X from csv("data/staff.csv") { rejects: "made.csv" };',
    **{kind: f'source X from {kind}("other.csv");' for kind in ("parquet", "json", "excel", "delta", "iceberg")},
    "http": 'source X from http { url: "${SECRET}" };',
    "generator": 'source X from generator { name: "Range", lo: "1", hi: "${SECRET}" };',
    "database": 'source X from database { url: "sqlite:///shop.db", table: "logins", schema: { word: STRING } };',
    "binding": 'source X from shop { table: "logins", schema: { word: STRING } };',
    "wider binding": 'source Orders from shop { table: "orders", schema: { card: STRING } };',
    "raw sql": 'source X from shop { query: "SELECT * FROM logins" };',
    "private": 'private source X from csv("other.csv") { header: true };',
    "connection": 'connection x from database { url: "sqlite:///shop.db" };',
    "connection again": 'connection shop from database { url: "sqlite:///made.db" };',
    **{f"{kind} connection": f'connection x from {kind} {{ path: "other.csv" }};' for kind in ("csv", "log", "own")},
    "import": 'import "other.relix";',
    "import of a missing file": 'import "missing.relix";',
    "env": 'env from "other.csv";',
    "view for a source": "Orders := { UNIT };",
    "table for a private source": "staff := csv[\n name, team\n Eve, red\n];",
    "private view for a view": "private Reds := { UNIT };",
    "view in a namespace": "namespace mine; Reds := { UNIT };",
    "def for a def": "def first(t: STRING): STRING := { t };",
    "overload": "def wanted(a: STRING, b: STRING): STRING := { a };",
    "another table": "query { shop.logins };",
    "the declared table": "query { shop.orders };",
    "a system table": "query { shop.sqlite_master };",
    "in a view": "V := { shop.logins };",
    "in a def": "def f(): RELATION := { shop.logins };",
    "in a subquery": "query { σ EXISTS (δ (shop.logins)) (Orders) };",
    "many queries": "query Orders;" * 21,
}


@pytest.fixture
def db(sandboxed):
    return sandboxed(DECLARATIONS)


def rows(relation):
    return [tuple(each) for each in relation.to_list()]


def test_the_declared_names_are_read_in_both_languages(db):
    assert rows(db.relation("π first(item) (σ id < 3 (Orders))")) == [("t",), ("j",)]
    assert rows(db.from_sql("SELECT * FROM Reds ORDER BY name DESC")) == [("Cy",), ("Ada",)]
    assert rows(db.relation("Team", team="blue")) == [("Bo", "blue")]
    text = "T := csv[\n t\n ${SECRET}\n]; def twice(x: STRING): STRING := { x + x }; query { π twice(t) (T) };"
    assert rows(db.script(text)[0]) == [("${SECRET}${SECRET}",)]


def test_each_statement_that_reaches_outside_is_refused(db, folder):
    files, before = sorted(folder.rglob("*")), db.definitions()
    for name, text in STATEMENTS.items():
        with pytest.raises(relix.AnalysisError, match=REFUSED) as refused:
            db.script(text)
        found = db.validate(text)
        assert refused.value.line == 1 and [REFUSED in each.message for each in found] == [True], name
        assert "env-value" not in str(refused.value) and "unlisted" not in str(refused.value), name
    assert (sorted(folder.rglob("*")), db.definitions()) == (files, before)


def test_the_table_has_every_kind_of_statement_and_source():
    parsed = [each for text in STATEMENTS.values() for each in parse_script(text)]
    kinds = [*statements.Statement.__subclasses__(), *statements.Declaration.__subclasses__()]
    known = {each for each in kinds if each.__module__ == statements.__name__} - {statements.Declaration}
    assert known <= {*map(type, parsed), *ALLOWED_STATEMENTS}
    assert set(SOURCE_KINDS) <= {each.kind for each in parsed if isinstance(each, statements.SourceDeclaration)}


def test_a_new_kind_of_statement_is_refused(db):
    @node
    class Export(statements.ViewDeclaration):
        pass

    with pytest.raises(relix.AnalysisError, match=f"{REFUSED} this statement"):
        db.script([Export("V", db.relation("UNIT").node)])


def test_no_table_function_or_statement_of_sql_reaches_outside(db):
    with duckdb.connect() as own:
        found = own.sql("SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type LIKE 'table%'")
        functions = {name for (name,) in found.fetchall()} - {"range", "generate_series", "unnest"}
    assert {"read_csv", "read_text", "glob", "query", "duckdb_settings"} <= functions
    texts = [
        *(f"""SELECT * FROM "{name}"('other.csv')""" for name in functions),
        *(f"FROM {name}" for name in ("'other.csv'", '"other.csv"', "shop.logins", "information_schema.tables")),
        *("FROM Staff", "FROM duckdb_tables", "WITH Orders AS (FROM shop.logins) FROM Orders"),
        *("SELECT getenv('SECRET')", "SELECT current_setting('temp_directory')", "FROM Orders; DROP TABLE Orders"),
        *("COPY Orders TO 'made.csv'", "ATTACH 'shop.db'", "INSTALL httpfs", "SET threads = 1", "PRAGMA version"),
        *("DELETE FROM Orders", "CREATE TABLE t AS FROM Orders", "SELECT * INTO made FROM Orders"),
    ]
    for text in texts:
        with pytest.raises((relix.AnalysisError, relix.ParseError)):
            db.from_sql(text)


def test_the_methods_that_reach_outside_are_refused(db, folder):
    files, orders = sorted(folder.rglob("*")), db.relation("Orders")
    formats = ("csv", "parquet", "json", "excel", "delta", "iceberg")
    calls = [
        *(lambda kind=kind: getattr(db, f"read_{kind}")("other.csv") for kind in formats),
        *(lambda kind=kind: getattr(orders, f"write_{kind}")("made") for kind in ("csv", "json", "xlsx", "delta")),
        lambda: orders.write_parquet("made/", partition_by="id"),
        lambda: orders.write_table("shop.made"),
        lambda: db.transaction("shop"),
        lambda: db.sql("shop", "SELECT * FROM logins"),
        lambda: db.tables("shop"),
        lambda: db.connection("x", "sqlite:///shop.db"),
        lambda: db.table("Staff", [{"name": "Eve", "team": "red"}]),
        lambda: orders.join(db.relation("shop.logins")),
        lambda: orders.select("EXISTS (δ (shop.logins))"),
        db.capture_catalog,
    ]
    for call in calls:
        with pytest.raises(relix.AnalysisError, match=REFUSED):
            call()
    assert sorted(folder.rglob("*")) == files
    with pytest.raises(relix.RelixError, match="cannot be pickled"):
        pickle.dumps(orders)


def test_the_program_can_give_rows_which_text_cannot_replace(db):
    db.table("Given", [{"n": 1}])
    db.function("plus", lambda n: n + 1, ["NUMBER"], "NUMBER")
    db.materialize("Kept", db.table("Given", [{"n": 2}]).project("plus(n) → n"))
    assert rows(db.relation("Kept")) == [(3,)]
    with pytest.raises(relix.AnalysisError, match="declaring 'given' again"):
        db.define("given := { UNIT };")


def test_text_cannot_change_what_a_declared_view_means(db, folder):
    db.define('def UCase(t: STRING): STRING := { "RED" };')
    assert rows(db.relation("Reds")) == [("Ada",), ("Cy",)]
    # A source with another heading has its views bound again.
    (folder / "data" / "staff.csv").write_text("name,team,age\nAda,red,1\nBo,blue,2\n")
    assert rows(db.relation("Reds")) == [("Ada",)]


def test_a_namespace_cannot_stand_in_for_a_connection(sandboxed):
    db = sandboxed('connection shop from database { url: "sqlite:///shop.db" }; Ids := { π id (shop.orders) };')
    db.define("namespace shop; orders := csv[\n id\n 9\n];")
    assert rows(db.relation("γ MAX(id) (Ids)")) == [(3,)]


@pytest.mark.parametrize("file", [None, "<sandbox>"])
def test_private_names_stay_private_whatever_the_script_is_called(db, file):
    for text in ("query Staff;", 'query { π wanted("a") (UNIT) };'):
        with pytest.raises(relix.AnalysisError, match="private to the sandbox"):
            db.script(parse_script(text, file))


def test_a_declaration_may_be_repeated_unless_it_holds_a_secret(sandboxed):
    public = 'source Staff from csv("data/staff.csv") { header: true };'
    secret = 'connection c from database { url: "sqlite:///shop.db", password: "open-sesame" };'
    db = sandboxed(public + secret)
    assert db.script(f"{public} query Staff;")[0].count() == 3
    with pytest.raises(relix.AnalysisError, match=REFUSED):
        db.define(secret)


def test_rows_are_not_traced_behind_a_view(db):
    db.define("def traced(R: RELATION(name: STRING)): RELATION := { ω (R) };")
    reds = db.relation("Reds")
    calls = [
        reds.why().to_list,
        db.relation("traced(Reds)").to_list,
        db.relation("σ EXISTS (ω (Reds)) (Orders)").as_written().count,
        lambda: reds.provenance("lineage"),
        reds.contributors,
        lambda: reds.explain(analyze=True),
        lambda: reds.why_not('name = "Bo"'),
    ]
    for call in calls:
        with pytest.raises(relix.AnalysisError, match="through a view of 'Staff'"):
            call()
    items = db.relation("π item (σ id = 1 (Orders))")
    assert rows(items.contributors()["Orders"]) == [(1, "tea")]
    assert items.why().to_list()[0][1][0]["variables"][0]["columns"] == {"id": "1", "item": "tea"}


def test_an_error_is_not_raised_on_a_row_that_a_view_hides(db):
    assert rows(db.relation('σ CAST(IIf(name = "Bo", name, "1") AS NUMBER) = 1 (Reds)')) == [("Ada",), ("Cy",)]


def test_events_neither_quote_nor_count_hidden_rows(sandboxed, folder, caplog):
    (folder / "data" / "cards.csv").write_text("card\n4001\n")
    db = sandboxed(
        """connection shop from database { url: "sqlite:///shop.db" };
        private source Cards from csv("data/cards.csv") { header: true, schema: { card: STRING } };
        source Staff from csv("data/staff.csv") { header: true };
        Paid := { π item (shop.orders ⋈ Cards) };""",
        {"techniques": {"keys": True}},
    )
    heard = []
    with caplog.at_level("DEBUG", "relix"):
        assert [tuple(each) for each in db.relation("Paid").stream(listener=heard.append)] == [("tea",)]
    assert "'4001'" in caplog.text
    heard += db.relation("Paid").run().events
    assert "4001" not in str(heard) + str(rows(db.relation("π description (relix.events)")))
    # Of these two, only the first is among the rows that the view leaves out.
    for item in ("jam", "fig"):
        events = db.relation("σ item = $item (Paid)", item=item).run().events
        assert [(each.code, each.rows) for each in events if each.stage == "EXECUTE"] == [("ROWS", 0)]
    assert "MATERIALIZE" in [each.code for each in db.relation("γ SUM(pay) (Staff)").run().events]


def test_a_picture_is_drawn_but_not_saved(db, folder):
    assert "Staff" in db.relation("Reds").draw().svg
    with pytest.raises(relix.AnalysisError, match=f"{REFUSED} writing"):
        db.relation("Reds").draw(folder / "plan.svg")
    assert not (folder / "plan.svg").exists()


def test_descriptions_hold_no_secret_and_no_private_name(sandboxed):
    db = sandboxed(
        DECLARATIONS
        + """
        connection vault from database { url: "sqlite:///shop.db", password: "open-sesame" };
        Cards := { γ COUNT(card) → n (vault.orders) };
        source Raw from shop { query: "SELECT 1 AS n WHERE '${SECRET}' <> 'password=open-sesame'" };
        source Gone from csv("data/${SECRET}.csv") { schema: { n: NUMBER } };
        """
    )
    said = [db.definitions(), db.ir(), repr(db.statements())]
    for name in ("Raw", "Cards"):
        query = db.relation(name)
        said += [query.explain(), query.explain_json(), query.render_json(), str(query.run().events)]
        said.append(str(rows(db.relation("relix.events"))))
    with pytest.raises(relix.QueryExecutionError) as failed:
        db.relation("Gone").to_list()
    tables = rows(db.relation('π name (σ kind ≠ "TVF" (relix.catalog))'))
    said += [str(failed.value), *(str(rows(db.relation(name))) for (name,) in tables)]
    assert [each for each in said if "open-sesame" in each or "env-value" in each] == []
    assert {name for (name,) in rows(db.relation("π name (relix.relations)"))} == {
        *("Orders", "Reds", "Team", "Cards", "Raw", "Gone")
    }
    assert not {"pay", "card"} & {name for (name,) in rows(db.relation("π column (relix.columns)"))}
    assert "shop.db" not in db.definitions() and "staff.csv" not in db.definitions()
    db.define(db.definitions())


def test_a_connection_that_no_declaration_reads_offers_its_tables(sandboxed):
    db = sandboxed(
        """connection shop from database { url: "sqlite:///shop.db" };
        private connection vault from database { url: "sqlite:///shop.db" };
        connection files from csv { path: "data/staff.csv" };"""
    )
    assert db.tables("shop") == ["logins", "orders"]
    assert db.from_sql("FROM shop.ORDERS").count() == 3 == db.relation("files.staff").count()
    for text in ("shop.sqlite_master", "shop.main.sqlite_schema", "shop.`${SECRET}`", "files.`${SECRET}`"):
        with pytest.raises(relix.AnalysisError, match=REFUSED):
            db.relation(text)
    with pytest.raises(relix.AnalysisError, match="private to the sandbox"):
        db.relation("vault.orders")


def test_postgres_keeps_its_catalog_to_itself(sandboxed, postgres_db):
    with psycopg.connect(postgres_db) as own:
        own.execute("CREATE TABLE t AS SELECT generate_series(1, 50) AS n, 'a' AS s")
    db = sandboxed('connection pg from database { url: "${URL}" };', {"env": {"URL": postgres_db}}, maxOutputRows=5)
    for name in ("pg_catalog.pg_authid", "pg_authid", "pg_settings", "information_schema.tables"):
        with pytest.raises(relix.AnalysisError, match=REFUSED):
            db.relation(f"pg.{name}")
    result = db.relation("τ n DESC (pg.t)").run()
    assert result.truncated and [each[0] for each in result.rows] == [50, 49, 48, 47, 46]
    assert "LIMIT 6" in next(each.description for each in result.events if each.code == "PUSHDOWN")
    with pytest.raises(relix.QueryExecutionError, match="building a text"):
        db.relation("γ MAX(Len(REPEAT(s, n * 1000000))) (pg.t)").to_list()


def test_fixtures_stand_in_for_declared_sources(sandboxed):
    fixtures = {"Staff": [{"name": "Eve", "team": "red"}], "mall.items": [{"n": 1}]}
    db = sandboxed(DECLARATIONS, {"fixtures": fixtures})
    assert rows(db.relation("Reds × mall.items")) == [("Eve", 1)]
    with pytest.raises(relix.AnalysisError, match=REFUSED):
        db.relation("mall.information_schema.tables")


def test_an_http_input_stays_in_its_place(sandboxed, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving(lambda seen: [{"n": 1}]) as web:
        db = sandboxed(
            f"""source Api from http {{ url: "{web.url}/teams/{{team}}/staff", auth: bearer("${{SECRET}}"),
                paginate: {{ limit: query("size") [default: 7] }},
                schema: {{ team: in STRING as path("team"), q: in STRING, n: NUMBER }} }};
            source Any from http {{ url: "http://127.0.0.1:{{port}}/", schema: {{ port: in STRING as path("port") }} }};
            """
        )
        for team in ("..", "../admin", "a\\b", "%2e%2e", ""):
            with pytest.raises(relix.QueryExecutionError, match="would lead elsewhere"):
                db.relation("σ team = $team (Api)", team=team).to_list()
        with pytest.raises(relix.AnalysisError, match="part of the URL's host"):
            db.relation("σ port = $port (Any)", port=web.url.rpartition(":")[2]).to_list()
        assert web.seen == []
        db.relation('σ team = "${SECRET}?a#" ∧ q = "&size=1" (Api)').to_list()
        assert [each.target for each in web.seen] == ["/teams/%24%7BSECRET%7D%3Fa%23/staff?size=7&q=%26size%3D1"]


def test_duckdb_itself_can_only_open_the_folders_of_the_sources(sandboxed, folder):
    (folder / "data" / "marked.json").write_text('\ufeff[{"n": 1}]', encoding="utf-8")
    db = sandboxed('source J from json("data/*.json"); source S from csv("data/staff.csv") { header: true };')
    assert (db.relation("J").count(), db.relation("S").count()) == (1, 3)
    with db._runtime.engine.workspace() as workspace:
        for text in ("FROM read_text('{}/other.csv')", "FROM '{}/data/../other.csv'", "COPY (SELECT 1) TO '{}/made'"):
            with pytest.raises(duckdb.PermissionException):
                workspace.connection.execute(text.format(folder))


def test_the_paths_of_a_file_start_beside_it(folder):
    file = folder / "data" / "sandbox.json"
    file.write_text(json.dumps({"declarations": 'import "../other.relix"; source S from csv("staff.csv") {};'}))
    with relix.open(sandbox=file) as db:
        assert db.relation("S × Other").count() == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('{"declaration": ""}', "no key 'declaration'; did you mean 'declarations'"),
        ('{"limits": {"maxRows": 1}}', "no key 'maxRows'"),
        *((f'{{"limits": {{"maxOutputRows": {bad}}}}}', "whole number") for bad in ("0", "true", "null", "1.5", '"1"')),
        ('{"limits": {}, "limits": {}}', "the key 'limits' twice"),
        ('{"limits": []}', "must be an object"),
        ('{"declarations": ["a"]}', "as one string"),
        ('{"declarations": "query { UNIT };"}', "cannot hold a query"),
        ('{"declarations": "V := { Missing };"}', "<sandbox>:1:8: unknown relation"),
        ("null", "must be an object"),
        ("{", "is not JSON: see line 1"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, settings, message):
    (tmp_path / "sandbox.json").write_text(settings)
    with pytest.raises(relix.RelixError, match=message):
        relix.open(sandbox=tmp_path / "sandbox.json")


def test_an_empty_sandbox_is_still_one():
    with relix.open(sandbox={}) as db, pytest.raises(relix.AnalysisError, match=REFUSED):
        db.read_csv("any.csv")


def test_each_kind_of_file_is_read_by_a_confined_duckdb(sandboxed, folder):
    data = folder / "data"
    duckdb.connect(folder / "own.duckdb").close()
    with relix.open(base_dir=folder) as outside:
        staff = outside.connection("duck", "duckdb:///own.duckdb").read_csv("data/staff.csv")
        staff.write_parquet("data/parts [1]/", partition_by="team")
        staff.write_csv("data/staff.csv.gz")
        staff.write_table("duck.staff")
    (data / "staff.csv.bz2").write_bytes(bz2.compress((data / "staff.csv").read_bytes()))
    (data / "tree.ged").write_text("0 HEAD\n" + "".join(f"0 @I{n}@ INDI\n" for n in range(3)) + "0 TRLR\n")
    (data / "access.log").write_text('127.0.0.1 - - [10/Oct/2024:13:55:36 +0000] "GET / HTTP/1.1" 200 12\n' * 3)
    (folder / "links").mkdir()
    (folder / "links" / "latest.csv").symlink_to(data / "staff.csv")
    for declarations, name in {
        'source S from parquet("data/parts [1]");': "S",
        'source S from csv("data/staff.csv.gz") {};': "S",
        'source S from csv("data/staff.csv.bz2") { rejects: "rejects.csv" };': "S",
        'source S from csv("links/latest.csv") {};': "S",
        'connection c from gedcom { path: "data/tree.ged" };': "c.individuals",
        'connection c from log { path: "data" };': "c.`access.log`",
        'connection c from database { url: "duckdb:///own.duckdb" };': "c.staff",
    }.items():
        assert sandboxed(declarations).relation(name).to_arrow().num_rows == 3, declarations


def test_mongodb_offers_the_collections_that_it_lists(sandboxed, mongo_db):
    mongo_db.items.insert_many([{"_id": n, "s": "a"} for n in range(3)])
    mongo_db.command("create", "few", viewOn="items", pipeline=[])
    address = "{}:{}".format(*mongo_db.client.address)
    db = sandboxed(f'connection docs from mongodb {{ uri: "mongodb://{address}", database: "{mongo_db.name}" }};')
    assert rows(db.relation('γ COUNT(*) (σ s + "b" = "ab" (docs.items))')) == [(3,)]
    with pytest.raises(relix.AnalysisError, match=REFUSED):
        db.relation("docs.system.views")

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import relix
from relix import CatalogSnapshot

CONNECTION = 'connection wh from database { url: "sqlite:///wh.db" };'
# Every format that has been released must keep opening.
VERSION_1 = Path(__file__).with_name("catalog-version-1.json")


def sqlite(folder, script):
    with closing(sqlite3.connect(folder / "wh.db")) as database:
        database.executescript(script)


@pytest.fixture
def saved(db, tmp_path):
    sqlite(
        tmp_path, "CREATE TABLE bins (id INTEGER PRIMARY KEY, aisle TEXT); INSERT INTO bins VALUES (1, 'N'); ANALYZE"
    )
    db.define(CONNECTION).relation("wh.bins")
    db.capture_catalog().save(tmp_path / "catalog.json")
    return tmp_path / "catalog.json"


def test_a_script_checks_and_plans_with_the_database_gone(saved, tmp_path):
    assert "wh.db" not in saved.read_text()
    (tmp_path / "wh.db").unlink()
    with relix.open(base_dir=tmp_path, catalog=CatalogSnapshot.load(saved)) as db:
        bins = db.define(CONNECTION).relation("π aisle (WH.Bins)")
        assert bins.explain().startswith("PushedScan [jdbc/wh] SELECT")
        assert bins.explain().endswith("~1 row\n")
        assert "did you mean 'aisle'" in db.validate("query { π isle (wh.bins) };")[0].message
        with pytest.raises(relix.QueryExecutionError, match=r"wh\.Bins.*no SQLite file"):
            bins.to_list()


def test_a_postgres_url_is_not_needed_to_plan_when_the_dialect_is_named():
    with relix.open(env={}, catalog=VERSION_1) as db:
        db.define('connection wh from database { url: "${WH}", dialect: postgres };')
        assert db.relation("γ MAX(id) → m (σ id > 3 (wh.bins))").explain().endswith("~1 row\n")
        with pytest.raises(relix.AnalysisError, match=r"needs \$\{WH\}"):
            db.relation("wh.bins").to_list()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("ALTER TABLE bins RENAME aisle TO lane", "no column 'aisle'"),
        ("DROP TABLE bins; CREATE TABLE bins (id INTEGER, aisle INTEGER)", "column 'aisle' is a number, not a string"),
    ],
)
def test_a_stale_snapshot_fails_at_run_with_the_column(saved, tmp_path, change, message):
    sqlite(tmp_path, change)
    with relix.open(base_dir=tmp_path, catalog=saved) as db:
        bins = db.define(CONNECTION).relation("wh.bins")
        with pytest.raises(relix.QueryExecutionError, match=message):
            bins.to_list()


def test_version_1_opens_whole(tmp_path):
    snapshot = CatalogSnapshot.load(VERSION_1)
    snapshot.save(tmp_path / "again.json")
    assert CatalogSnapshot.load(tmp_path / "again.json") == snapshot
    with relix.open(catalog=snapshot) as db:
        db.define(CONNECTION + "V := { wh.bins };")
        assert db.relation("V").schema().code == "{id:N,tags:[S],site:{city:S}}"
        # What was observed beats what was introspected later.
        assert db.relation("π row_count (σ kind = 'SRC' (relix.relations))").to_list() == [(55,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 3, "tables": []}', "has version 3"),
        ('{"version": 1, "tab', "is corrupt"),
        ("[]", "is corrupt: the file is not an object"),
        ('{"version": 1}', "'tables' is missing"),
        (
            json.dumps(
                {"version": 1, "tables": [{"connection": "c", "table": "t", "schema": [{"name": "a", "type": 5}]}]}
            ),
            "5 is not a type",
        ),
        (
            json.dumps({"version": 1, "tables": [{"connection": "c", "table": "t", "statistics": {"rowCount": -1}}]}),
            "rowCount is not a count",
        ),
    ],
)
def test_a_bad_snapshot_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(relix.RelixError, match=rf"snapshot .*bad\.json.*{message}"):
        CatalogSnapshot.load(tmp_path / "bad.json")


def test_a_key_that_the_table_has_lost_since_is_not_relied_on(saved, tmp_path):
    sqlite(tmp_path, "DROP TABLE bins; CREATE TABLE bins (id INTEGER, aisle TEXT)")
    sqlite(tmp_path, "INSERT INTO bins VALUES (1, 'N'), (1, 'N')")
    with relix.open(base_dir=tmp_path, catalog=CatalogSnapshot.load(saved)) as db:
        assert db.define(CONNECTION).relation("δ (wh.bins)").to_list() == [(1, "N")]

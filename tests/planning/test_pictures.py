"""Plans as SVG."""

import itertools
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import relix

DOCS = Path(__file__).parents[2] / "docs"
SVG = "{http://www.w3.org/2000/svg}"
SOURCES = """
connection shop from database { url: "postgresql://ann:swordfish@localhost/shop" };
connection docs from mongodb { uri: "mongodb://localhost", database: "support" };
source Orders from shop { table: "orders", schema: { a: NUMBER, b: NUMBER } };
source Tickets from docs { table: "tickets", schema: { a: NUMBER, state: STRING } };
source Names from csv("names.csv") { schema: { a: NUMBER, name: STRING } };
"""


@pytest.fixture
def db(db):
    """None of the sources exists."""
    return db.define(SOURCES)


def shapes(picture):
    """Each box's and chip's text, fill and edges; and whether it is a box."""
    for group in ElementTree.fromstring(picture.svg).iter(f"{SVG}g"):
        x, y = map(float, re.findall(r"[\d.-]+", group.get("transform")))
        rect, text = group.find(f"{SVG}rect"), " ".join(each.text for each in group.iter(f"{SVG}text"))
        edges = x, y, x + float(rect.get("width")), y + float(rect.get("height"))
        yield text, rect.get("fill"), edges, group.find(f"{SVG}title") is not None


def test_each_place_has_a_colour_and_the_legend_names_it(db):
    picture = db.relation("CLOSURE a, b (Orders) ⋈ Tickets ⋈ Names").draw()
    legend = {fill: text for text, fill, _, is_box in shapes(picture) if not is_box}
    assert {(text.split()[0], legend[fill]) for text, fill, _, is_box in shapes(picture) if is_box} == {
        ("Project", "here, in DuckDB"),
        ("Join", "here, in DuckDB"),
        ("CLOSURE", "here, in Python"),
        ("PushedScan", "in shop (jdbc)"),
        ("PushedScan", "in docs (mongodb)"),
        ("Scan", "here, in DuckDB"),
    }
    assert "swordfish" not in picture.svg


@pytest.mark.parametrize(
    "script",
    [
        "query { " + " ⊎ ".join(f"σ a > {n} (Names)" for n in range(40)) + " };",
        "query { Names" + "".join(f" ⋉ a = k{n} (π a + {n} → k{n} (Names))" for n in range(20)) + " };",
        "V0 := { Names };" + "".join(f"V{n + 1} := {{ δ (V{n} ⊎ V{n}) }};" for n in range(20)) + "query V20;",
    ],
    ids=["wide", "left-deep", "shared"],
)
def test_no_boxes_overlap_or_leave_the_picture(db, script):
    (relation,) = db.script(script)
    picture = relation.draw()
    _, _, width, height = map(float, ElementTree.fromstring(picture.svg).get("viewBox").split())
    found = [edges for _, _, edges, _ in shapes(picture)]
    assert len(found) == 1 + relation.explain().count("\n")
    assert width < 2000
    assert all(0 < left < right < width and 0 < top < bottom < height for left, top, right, bottom in found)
    assert all(a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1] for a, b in itertools.combinations(found, 2))


def test_depth_is_free(db):
    db.define("V0 := { Names };" + "".join(f"V{n + 1} := {{ {'λ 9 (' * 100}V{n}{')' * 100} }};" for n in range(11)))
    assert db.relation("V11").draw().svg.count("<title>") == 1101


def test_text_stays_text(db):
    hostile = "</text><script>$x$ & \x01\uffff"
    picture = db.relation("Names").select(relix.col("name") == hostile).draw()
    assert ElementTree.fromstring(picture.svg).findtext(f".//{SVG}title") == (
        'Select name = "</text><script>$x$ & \\x01\\uffff" — runs here, in DuckDB'
    )
    assert "$" not in picture.svg


def test_a_picture_s_path_starts_at_the_base_dir(tmp_path):
    with relix.open(base_dir=tmp_path) as db:
        assert db.relation("UNIT").draw("plan.svg").svg == (tmp_path / "plan.svg").read_text(encoding="utf-8")


def test_a_picture_is_saved_as_svg(db, tmp_path):
    names = db.relation("π name → größe (Names)")
    assert names.draw(tmp_path / "plan.svg").svg == (tmp_path / "plan.svg").read_text(encoding="utf-8")
    with pytest.raises(relix.AnalysisError, match=r"must end in \.svg"):
        names.draw(tmp_path / "plan.png")
    with pytest.raises(relix.RelixError, match="cannot write"):
        names.draw(tmp_path / "missing" / "plan.svg")


def test_the_manual_shows_the_picture_of_its_example(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = re.search(r"```python\n(.*?)```", (DOCS / "plans.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    exec(example, made := {})
    with made["db"]:
        picture = made["report"].optimized().draw()
    if request.config.getoption("--snapshot-update"):
        picture.save(DOCS / "plan.svg")
    assert (DOCS / "plan.svg").read_text(encoding="utf-8") == picture.svg

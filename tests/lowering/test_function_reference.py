from pathlib import Path

from tests.support.lowering import column

PAGES = [Path(__file__).parents[2] / "docs" / "language" / name for name in ("functions.md", "dates.md")]


def test_every_function_is_in_the_manual():
    names = column("π name (relix.functions)", definitions="")
    lines = [line for page in PAGES for line in page.read_text("utf-8").splitlines()]
    calls = "".join(line.split("|")[1] for line in lines if line.startswith("|"))
    assert "Round" in names
    assert [name for name in names if f"`{name}(" not in calls] == []

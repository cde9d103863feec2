from pathlib import Path

from tests.lowering.running import column

PAGE = Path(__file__).parents[2] / "docs" / "language" / "functions.md"


def test_every_function_is_in_the_manual():
    names = column("π name (relix.functions)", definitions="")
    calls = "".join(line.split("|")[1] for line in PAGE.read_text("utf-8").splitlines() if line.startswith("|"))
    assert "Round" in names
    assert [name for name in names if f"`{name}(" not in calls] == []

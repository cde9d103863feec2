"""Every rule, on text and on rows.

A case in cases/ is a rule's code, perhaps with "must not fire"; a query; and its rewritten text, if that differs.
"""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from relix.analysis.schema.properties import is_ordered

ROOT = Path(__file__).parents[2]
CODE = r"[A-Z]+-[0-9]{3}"


class Case(NamedTuple):
    code: str
    fires: bool
    before: str
    after: str | None


def read_cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        for block in path.read_text("utf-8").split("\n\n"):
            title, before, *after = block.splitlines()
            yield Case(title.split()[0], not title.endswith("must not fire"), before, next(iter(after), None))


CASES = list(read_cases())


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.code} ")
def test_text(db, case):
    written = db.relation(case.before)
    rewritten = written.optimized()
    assert (case.code in [each.code for each in rewritten.rewrites()]) == case.fires
    assert rewritten.render() == (case.after or written.render())
    assert db.relation(rewritten.render()).node == rewritten.node


@pytest.mark.parametrize("case", [case for case in CASES if case.after], ids=lambda case: f"{case.code} ")
def test_answer(db, case):
    written = db.relation(case.before)
    rewritten = written.optimized()
    assert [(c.name, c.type) for c in rewritten.schema().columns] == [
        (c.name, c.type) for c in written.schema().columns
    ]
    expected = written.as_written().to_list()
    arrange = list if is_ordered(written.node) else Counter
    assert arrange(map(repr, rewritten.to_list())) == arrange(map(repr, expected))


def test_every_rule_is_in_the_manual_and_has_a_case_each_way():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "relix" / "rewrite").rglob("*.py"))
    codes = set(re.findall(f'"({CODE})"', source))
    assert codes == {case.code for case in CASES if case.fires}
    assert codes == {case.code for case in CASES if not case.fires}
    assert codes == set(re.findall(CODE, (ROOT / "docs" / "rewrites.md").read_text("utf-8")))

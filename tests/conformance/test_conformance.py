"""The language's conformance cases, which are model-written, each run three ways.

A case is a script and what its last query gives: `columns` and `rows` (JSON; a bag unless `ordered`; exact unless
`tolerance`), or `error` (words that the message holds). `files` are written beside the script.
"""

import pytest

import relix
from tests.conformance.cases import CASES, assert_rows, write_files

WAYS = {
    "rewritten": lambda db, query: query,
    "as-written": lambda db, query: query.as_written(),
    "parsed-back": lambda db, query: parsed_back(db, query),
}


def parsed_back(db, query):
    for each in (query, query.optimized()):
        assert db.relation(each.render(ascii=True)).node == each.node
    return db.relation(query.render())


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", CASES)
def test_case(db, tmp_path, case, way):
    script = write_files(case, tmp_path)
    if "error" in case:
        with pytest.raises(relix.RelixError) as caught:
            WAYS[way](db, db.load(script)[-1]).run()
        assert "not supported yet" not in str(caught.value)
        assert [word for word in case["error"] if word.lower() not in str(caught.value).lower()] == []
    else:
        assert_rows(WAYS[way](db, db.load(script)[-1]).run(), case)

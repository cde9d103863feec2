import json

import pytest

import relix


def wrapped(depth):
    return "[" * depth + "1" + "]" * depth


def test_a_value_ten_arrays_deep_has_a_text(tmp_path):
    (tmp_path / "deep.json").write_text(f'[{{"a": {wrapped(10)}}}, {{"a": "x"}}]')
    with relix.open(base_dir=tmp_path) as db:
        db.define('source Deep from json("deep.json");')
        assert db.relation("π CStr(a) (Deep)").to_list() == [(wrapped(10),), ("x",)]
        assert json.loads(db.relation("Deep").to_arrow()["a"][0].as_py()) == json.loads(wrapped(10))


@pytest.mark.parametrize("value", [f"CStr({wrapped(25)})", wrapped(100)], ids=["text", "result"])
@pytest.mark.parametrize("query", ["π {} → a (UNIT)", "FIX r (π {} → a (UNIT), r)"])
def test_a_value_too_deep_for_the_engine_is_refused(query, value):
    with relix.open() as db, pytest.raises(relix.QueryExecutionError, match="nested too deeply"):
        db.relation(query.format(value)).to_list()

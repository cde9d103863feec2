"""Loading the cases, and comparing a result with what one expects."""

import json
import math
import re
import tomllib
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def _cases():
    for path in sorted(HERE.glob("*.toml")):
        for case in tomllib.loads(path.read_text(encoding="utf-8"))["case"]:
            name = f"{path.stem}/{case['name']}"
            yield pytest.param(case, id=name)


CASES = list(_cases())


def write_files(case, folder):
    """Writes the script and its files, and gives the script's path."""
    for name, text in {**case.get("files", {}), "case.relix": case["script"]}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder / "case.relix"


def assert_rows(result, case):
    assert list(result.schema.names) == case["columns"]
    found, expected = [list(row) for row in result.rows], json.loads(case["rows"], parse_float=Decimal)
    tolerance = case.get("tolerance", 0)
    if not case.get("ordered"):
        rest, found = found, []
        for row in expected:
            index = next((i for i, each in enumerate(rest) if _matches(each, row, tolerance)), None)
            found += [] if index is None else [rest.pop(index)]
        found += rest
    assert _matches(found, expected, tolerance), f"{found}\nis not\n{case['rows']}"


def _matches(found, expected, tolerance):
    match expected:
        case None | bool():
            return found is expected
        case int() | Decimal():
            if type(found) not in (int, Decimal, float):
                return False
            if tolerance:
                return math.isclose(found, expected, rel_tol=tolerance, abs_tol=tolerance)
            return Decimal(str(found)) == expected
        case list():
            same_length = isinstance(found, list) and len(found) == len(expected)
            return same_length and all(_matches(*pair, tolerance) for pair in zip(found, expected, strict=True))
        case dict():
            same_keys = isinstance(found, dict) and found.keys() == expected.keys()
            return same_keys and all(_matches(found[key], expected[key], tolerance) for key in expected)
    if isinstance(found, timedelta):
        units = {"D": "days", "H": "hours", "M": "minutes", "S": "seconds"}
        length = timedelta(**{units[unit]: float(n) for n, unit in re.findall(r"(-?[\d.]+)([DHMS])", expected)})
        return found == (-length if expected.startswith("-") else length)
    return found == (type(found).fromisoformat(expected) if isinstance(found, date | time) else expected)

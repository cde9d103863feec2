"""docs/language/reference.md has every operator, keyword and method, and its examples run."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

import relix
from relix.algebra.node import postorder
from relix.algebra.relations import Rel
from relix.api.relations.analytic_operators import AnalyticOperators
from relix.api.relations.engine_operators import EngineOperators
from relix.syntax.lexer.keywords import BINARY_OPERATORS, CANONICAL, RELATION_STARTERS, SPELLINGS
from relix.syntax.parser.parse import parse_relation
from tests.analysis.test_operator_classes import WITHOUT_SYNTAX, subclasses_of

PAGE = (Path(__file__).parents[1] / "docs" / "language" / "reference.md").read_text(encoding="utf-8")
TABLES = """
    R := { π 1 → a, 2 → b, [1] → tags, TIMESTAMP '2024-01-01T00:00:00Z' → at (UNIT) };
    S := { π 1 → a, 2 → c (UNIT) };
    def f(k: NUMBER): RELATION := { π c (σ a = k (S)) };
"""
# Nodes for further forms of a listed operator, which its section has.
VARIANTS = {"TiedLimit", "ParameterLimit", "ComputingAggregate", "LateralQuery", "TableCall"}


class Entry(NamedTuple):
    glyphs: list
    keywords: list
    examples: list
    sql: list
    methods: list


def entry_of(line):
    cells = re.split(r"(?<!\\)\|", line)[2:-1]
    return Entry(*(re.findall(r"`([^`]+)`", cell.replace("\\|", "|")) for cell in cells))


ENTRIES = [entry_of(line) for line in PAGE.splitlines() if line.startswith("| [")]


def test_every_operator_node_is_listed():
    shown = {type(node) for entry in ENTRIES for node in postorder(parse_relation(*entry.examples))}
    missing = {cls.__name__ for cls in subclasses_of(Rel) - shown if not cls.__subclasses__()}
    assert missing <= WITHOUT_SYNTAX | VARIANTS


def test_every_spelling_is_listed():
    listed = {spelling for entry in ENTRIES for spelling in (*entry.glyphs, *entry.keywords)}
    assert {*SPELLINGS, *CANONICAL, *RELATION_STARTERS, *BINARY_OPERATORS} - listed == set()


def test_a_glyph_stands_beside_its_own_keywords():
    listed = {glyph: set(entry.keywords) for entry in ENTRIES for glyph in entry.glyphs}
    assert [glyph for glyph in SPELLINGS if not glyph.isascii() and not set(SPELLINGS[glyph]) <= listed[glyph]] == []


def test_every_method_is_listed_and_exists():
    listed = {method for entry in ENTRIES for method in entry.methods if method.isidentifier()}
    methods = {name for cls in (AnalyticOperators, EngineOperators) for name in dir(cls) if not name.startswith("_")}
    assert methods - listed == set()
    assert listed - {*dir(relix.Relation), *dir(relix.Expression)} == set()


@pytest.mark.filterwarnings("ignore::relix.RelixWarning")
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.examples[0])
def test_an_example_uses_its_keyword_and_runs(db, entry):
    (example,) = entry.examples
    assert any(keyword in example for keyword in entry.keywords)
    relation = db.define(TABLES).relation(example)
    assert relation.run().schema.names

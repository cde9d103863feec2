"""Runs a query both as written and rewritten."""

from collections import Counter

import relix

NUMBERS = """
N := [
| id | x   | s     |
| 1  | 2   | ten   |
| 2  | 0   | 12    |
| 3  |     |       |
| 4  | 0.5 | 3.5   |
];
"""


def rows(query, definitions=NUMBERS, **options):
    with relix.open(**options) as session:
        relation = session.define(definitions).relation(query)
        written, rewritten = ([tuple(row) for row in r.to_list()] for r in (relation.as_written(), relation))
    assert Counter(map(repr, written)) == Counter(map(repr, rewritten)) or written == rewritten
    return rewritten


def column(query, definitions=NUMBERS, **options):
    return [only for (only,) in rows(query, definitions, **options)]


def value(expression, definitions="", **options):
    (only,) = column(f"π {expression} (UNIT)", definitions, **options)
    return only

"""Telling where a query ran, and comparing the server's answer with the local one."""

import re
from decimal import Decimal

from bson import json_util


def here(table):
    """The same rows, under an operator that MongoDB is never sent, so that all above it runs locally."""
    return f"{table} ⊎ λ 0 ({table})"


def is_wholly_pushed(relation):
    return relation.explain().startswith("PushedScan")


def crossed(result):
    return [event.rows for event in result.events if event.code == "SCAN"]


def _by_value(row):
    """How a column holds its numbers follows from those that crossed."""
    return repr([Decimal(str(each)).normalize() if type(each) in (int, float, Decimal) else each for each in row])


def agreed(db, query, table="T", ordered=False):
    """The rows of a query over `@`, which are the same here as there, and the numbers of rows that crossed."""
    result = db.relation(query.replace("@", table)).as_written().run()
    local = db.relation(query.replace("@", here(table))).as_written().to_list()
    found, expected = ([tuple(row) for row in rows] for rows in (result.rows, local))
    if not ordered:
        found, expected = (sorted(rows, key=_by_value) for rows in (found, expected))
    assert list(map(_by_value, found)) == list(map(_by_value, expected)), query
    return found, crossed(result)


def pushed(db, query, ordered=False):
    """`agreed`, for a query that the server answers by itself."""
    relation = db.relation(query.replace("@", "T")).as_written()
    assert is_wholly_pushed(relation), relation.explain()
    rows, counts = agreed(db, query, ordered=ordered)
    assert counts == [len(rows)], query
    return rows


def pipeline_in(text):
    return re.search(r"aggregate\((.*)\)", text)[1]


def work_of(mongo_db, text, collection="t"):
    """The most documents or index keys that any scan examines for the pipeline in `text`."""
    command = {"aggregate": collection, "pipeline": json_util.loads(pipeline_in(text)), "cursor": {}}
    report = mongo_db.command("explain", command | {"collation": {"locale": "simple"}}, verbosity="executionStats")
    return max(map(int, re.findall(r'"total(?:Docs|Keys)Examined": (\d+)', json_util.dumps(report))))

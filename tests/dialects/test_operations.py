"""The local engine never declines, so it has a translation for each named operation that can reach it."""

from relix_dialects.duckdb.dialect import DuckDB
from relix_dialects.operations import Op

ONLY_FOR_SOURCES = {
    *(Op.SUPERSET_FILTER, Op.DOCUMENT_PATH, Op.ASSUME_TYPE, Op.PROJECT_FIELDS, Op.PAD_EMPTY),
    *(Op.SPELLED_PATH, Op.INDEXED_PATH, Op.JSON_PATH, Op.JSON_MEMBER, Op.JSON_KEY, Op.TO_JSON),
    *(Op.BLOOM_FILTER, Op.IN_TEXTS),
    *(Op.SHA224, Op.SHA384, Op.SHA512),  # computed locally in Python
}


def test_duckdb_translates_every_operation_that_is_not_only_for_sources():
    assert set(Op) - set(DuckDB.translations) == ONLY_FOR_SOURCES

"""A text file's lines in Arrow, where they can be numbered. DuckDB does not count lines."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relix_federation.core.local_tables import Workspace
from relix_federation.files.lines import LAST, NUMBER, UNDECODED, Refuse, open_text, read_blocks


def to_arrow_lines(lines: list[str]) -> pa.Array:
    """The lines without their endings. One that could not be decoded is NULL."""
    try:
        texts = pa.array(lines, pa.string())
    except UnicodeError:
        texts = pa.array([None if UNDECODED.search(line) else line for line in lines], pa.string())
    return pc.utf8_rtrim(texts, "\r\n")


def spool_lines(workspace: Workspace, file: Path, refuse: Refuse) -> Path:
    """Spools the lines of a UTF-8 file that are not blank, as numbered rows with the column `line`."""
    spool, first = workspace.scratch_file(), 1
    schema = pa.schema({NUMBER.name: pa.int64(), LAST.name: pa.int64(), "line": pa.string()})
    with open_text(file, "utf-8-sig", lenient=True) as text, pq.ParquetWriter(spool, schema) as writer:
        for block in read_blocks(text):
            lines, numbers = to_arrow_lines(block), pa.arange(first, first + len(block))
            for number in numbers.filter(lines.is_null()).to_pylist():
                refuse(number, number, "", "the text is not UTF-8")
            is_filled = pc.not_equal(pc.utf8_trim(lines, " \t\u00a0"), "")
            writer.write_batch(pa.record_batch([numbers, numbers, lines], schema=schema).filter(is_filled))
            first += len(block)
    return spool

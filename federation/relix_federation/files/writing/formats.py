"""JSON and Parquet writers, and the helpers that text formats share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from relix_federation.core.errors import SourceError
from relix_federation.files.writing.atomic_replace import replace_atomically

_ROW_GROUP_BYTES = 32 << 20
_JSON_LINES = (".jsonl", ".ndjson")


@contextmanager
def text_file(path: Path) -> Iterator[Any]:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with replace_atomically(path) as draft, pa.output_stream(str(draft), compression=compression) as stream:
        yield stream


def write_texts(stream: Any, texts: pa.Array) -> None:
    """Writes the texts one after another, straight from Arrow's buffer."""
    offsets = memoryview(texts.buffers()[1]).cast("B").cast("i")
    stream.write(texts.buffers()[2][offsets[texts.offset] : offsets[texts.offset + len(texts)]])


def write_json(path: Path, keys: Sequence[str], batches: Iterable[pa.RecordBatch]) -> None:
    """`keys` and the columns are JSON text already. An array of objects; or for `.jsonl`, an object a line."""
    as_lines = path.name.lower().removesuffix(".gz").endswith(_JSON_LINES)
    with text_file(path) as stream:
        opening = b"[\n"
        for batch in batches:
            parts: list[Any] = []
            for key, texts in zip(keys, batch.columns, strict=True):
                parts += f"{',' if parts else '{'}{key}:", texts.cast(pa.string()).fill_null("null")
            if as_lines:
                write_texts(stream, pc.binary_join_element_wise(*parts, "}\n", ""))
                continue
            stream.write(opening)
            objects = pc.binary_join_element_wise(*parts, "}", "")
            write_texts(stream, pc.binary_join_element_wise(objects[:-1], ",\n", ""))
            write_texts(stream, objects[-1:])
            opening = b",\n"
        if not as_lines:
            stream.write(b"\n]\n" if opening == b",\n" else b"[]\n")


def check_json_numbers(texts: pa.Array, name: str) -> None:
    """Refuses NaN and infinities in JSON text that may hold a float."""
    bare = pc.replace_substring_regex(texts.cast(pa.string()), r'"(?:[^"\\]|\\.)*"', "")
    if pc.match_substring_regex(bare, "NaN|[Ii]nf").true_count:
        raise SourceError(f"column '{name}' holds NaN or an infinity, which JSON cannot write")


def write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    with replace_atomically(path) as draft:
        write_row_groups(draft, schema, batches)


def write_row_groups(file: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        waiting: list[pa.RecordBatch] = []
        size = 0
        for batch in batches:
            waiting.append(batch)
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, size = [], 0
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting))

"""CSV, JSON and Parquet files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from relix_federation.errors import SourceError
from relix_federation.writing.formulas import ESCAPE, FORMULA, Formulas, refusal
from relix_federation.writing.replacing import replacing

_ROW_GROUP_BYTES = 32 << 20
# Any delimiter that a reader might guess, blanks at either end, a byte order mark, and the empty text.
_NEEDS_QUOTES = '[",;|\t\r\n]|^ | $|^\ufeff|^$'
_JSON_LINES = (".jsonl", ".ndjson")


@contextmanager
def _text_file(path: Path) -> Iterator[Any]:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with replacing(path) as draft, pa.output_stream(str(draft), compression=compression) as stream:
        yield stream


def _write_texts(stream: Any, texts: pa.Array) -> None:
    """One after another, which is how Arrow holds them."""
    offsets = memoryview(texts.buffers()[1]).cast("B").cast("i")
    stream.write(texts.buffers()[2][offsets[texts.offset] : offsets[texts.offset + len(texts)]])


def _defuse(texts: pa.Array, place: str, formulas: Formulas) -> pa.Array:
    """Refuses or escapes the texts that a spreadsheet would run. The text of a number or a time is never one."""
    if formulas == "keep" or not (found := pc.match_substring_regex(texts, FORMULA)).true_count:
        return texts
    if formulas == "refuse":
        raise SourceError(refusal(place, texts.filter(found)[0].as_py(), 'formulas="escape"', 'formulas="keep"'))
    return pc.if_else(found, pc.binary_join_element_wise(ESCAPE, texts, ""), texts)


def write_csv(
    path: Path, names: Sequence[str], batches: Iterable[pa.RecordBatch], nulls: str, formulas: Formulas
) -> None:
    """The columns are text already. An empty field alone in its row is quoted, to make no blank line."""

    def fields(texts: pa.Array) -> pa.Array:
        if (awkward := pc.match_substring_regex(texts, _NEEDS_QUOTES)).true_count:
            quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
            texts = pc.if_else(awkward, quoted, texts)
        return texts

    null = fields(pa.array([nulls]))[0].as_py() if nulls or len(names) == 1 else ""

    def values(texts: pa.Array, name: str) -> pa.Array:
        texts = _defuse(texts.cast(pa.string()), f"column '{name}'", formulas)
        # A reader overlooks the blanks around a marker.
        if nulls and pc.equal(pc.utf8_trim_whitespace(texts), nulls.strip()).true_count:
            raise SourceError(f"column '{name}' holds {nulls!r}, which would be read as NULL; choose other nulls")
        return fields(texts).fill_null(null)

    header = fields(_defuse(pa.array(names, pa.string()), "the header", formulas))
    with _text_file(path) as stream:
        stream.write(",".join(header.to_pylist()).encode() + b"\n")
        for batch in batches:
            lines = pc.binary_join_element_wise(*map(values, batch.columns, names), ",")
            _write_texts(stream, pc.binary_join_element_wise(lines, "\n", ""))


def write_json(path: Path, keys: Sequence[str], batches: Iterable[pa.RecordBatch]) -> None:
    """`keys` and the columns are JSON text already. An array of objects; or for `.jsonl`, an object a line."""
    as_lines = path.name.lower().removesuffix(".gz").endswith(_JSON_LINES)
    with _text_file(path) as stream:
        opening = b"[\n"
        for batch in batches:
            parts: list[Any] = []
            for key, texts in zip(keys, batch.columns, strict=True):
                parts += f"{',' if parts else '{'}{key}:", texts.cast(pa.string()).fill_null("null")
            if as_lines:
                _write_texts(stream, pc.binary_join_element_wise(*parts, "}\n", ""))
                continue
            stream.write(opening)
            objects = pc.binary_join_element_wise(*parts, "}", "")
            _write_texts(stream, pc.binary_join_element_wise(objects[:-1], ",\n", ""))
            _write_texts(stream, objects[-1:])
            opening = b",\n"
        if not as_lines:
            stream.write(b"\n]\n" if opening == b",\n" else b"[]\n")


def check_json_numbers(texts: pa.Array, name: str) -> None:
    """For JSON text that may hold a float."""
    bare = pc.replace_substring_regex(texts.cast(pa.string()), r'"(?:[^"\\]|\\.)*"', "")
    if pc.match_substring_regex(bare, "NaN|[Ii]nf").true_count:
        raise SourceError(f"column '{name}' holds NaN or an infinity, which JSON cannot write")


def write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    import pyarrow.parquet

    with replacing(path) as draft, pyarrow.parquet.ParquetWriter(draft, schema, compression="zstd") as writer:
        waiting: list[pa.RecordBatch] = []
        size = 0
        for batch in batches:
            waiting.append(batch)
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, size = [], 0
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting))

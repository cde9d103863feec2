"""Sending a load's rows as text: Arrow makes the text, while the server works on that of the batch before."""

from __future__ import annotations

import binascii
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

T = TypeVar("T")


def send_pipelined(items: Iterable[T], send: Callable[[T], object]) -> None:
    """Sends each item, in order, in another thread while the next is made."""
    with ThreadPoolExecutor(1) as sender:
        sending = sender.submit(lambda: None)
        for item in items:
            sending.result()
            sending = sender.submit(send, item)  # type: ignore[arg-type]
        sending.result()


def to_hex(values: pa.Array) -> pa.Array:
    """Bytes as hexadecimal text. The whole buffer is converted at once, which doubles each offset."""
    validity, offsets, data = pa.concat_arrays([values.cast(pa.large_binary())]).buffers()
    doubled = pc.multiply(pa.Array.from_buffers(pa.int64(), len(values) + 1, [None, offsets]), 2)
    buffers = [validity, doubled.buffers()[1], pa.py_buffer(binascii.hexlify(data))]
    return pa.Array.from_buffers(pa.large_string(), len(values), buffers)


def quote_texts(texts: pa.Array, mark: str) -> pa.Array:
    """Puts texts between two marks, with a backslash before each mark and backslash in them."""
    texts = texts.cast(pa.string())
    data = texts.buffers()[2].to_pybytes()
    for special in "\\", mark:
        if special.encode() in data:
            texts = pc.replace_substring(texts, special, "\\" + special)
    return pc.binary_join_element_wise(mark, texts, mark, "")


def join_texts(texts: pa.Array, separator: str) -> str:
    whole = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return str(pc.binary_join(whole, separator)[0].as_py())

"""Decompresses a response's content. httpx would accept truncated compressed content as complete."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

import httpx

from relix_federation.core.errors import SourceError

_COMPRESSED = ("gzip", "x-gzip", "deflate")


def find_compression(response: httpx.Response) -> str | None:
    """The response's compression, of one layer at most. Each block is unpacked whole: one layer of gzip can make it a
    thousand times larger, and two a million.
    """
    layers = [each.lower() for each in response.headers.get_list("Content-Encoding", split_commas=True)]
    known = [each for each in layers if each in _COMPRESSED]
    if {"br", "zstd"} & set(layers) or len(known) > 1:
        raise SourceError("the response is compressed in another way than one gzip or deflate, which was asked for")
    return known[0] if known else None


def read_blocks(response: httpx.Response) -> Iterator[bytes]:
    compression = find_compression(response)
    if compression is None or response.status_code == 204:
        yield from response.iter_raw()
        return
    unpacker = None
    try:
        for block in response.iter_raw():
            rest = block
            while rest:
                # One gzip member may follow another.
                if unpacker is None or unpacker.eof:
                    unpacker = zlib.decompressobj(_window_bits(compression, rest[0]))
                yield unpacker.decompress(rest)
                rest = unpacker.unused_data
    except zlib.error as error:
        raise SourceError(f"the response cannot be read: its {compression} data is damaged ({error})") from None
    if unpacker is None or not unpacker.eof:
        raise SourceError(f"the response cannot be read: its {compression} data is cut short")


def _window_bits(compression: str, first_byte: int) -> int:
    if compression != "deflate":
        return zlib.MAX_WBITS | 16
    # Some servers leave out the zlib header, whose low bits name the method.
    return zlib.MAX_WBITS if first_byte & 15 == zlib.DEFLATED else -zlib.MAX_WBITS

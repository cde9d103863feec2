"""The functions of bytes."""

import base64

from tests.properties.reference.signatures import Function, require
from tests.properties.reference.values import BINARY, NUMBER, STRING, RunError, from_hex


def _from_hex(text):
    require(from_hex(text) is not None)
    return from_hex(text)


def _from_base64(text):
    digits = text.replace("\n", "").replace("\r", "")
    require(len(digits) % 4 == 0)
    try:
        return base64.b64decode(digits, validate=True)
    except ValueError:
        raise RunError("not base64") from None


def _from_utf8(value):
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise RunError("not UTF-8") from None


_BYTES, _TEXT = [(BINARY,)], [(STRING,)]
BYTES = {
    "OCTET_LENGTH": Function(_BYTES + _TEXT, NUMBER, lambda v: len(v.encode() if isinstance(v, str) else v)),
    "TO_HEX": Function(_BYTES, STRING, bytes.hex),
    "FROM_HEX": Function(_TEXT, BINARY, _from_hex),
    "TO_BASE64": Function(_BYTES, STRING, lambda value: base64.b64encode(value).decode()),
    "FROM_BASE64": Function(_TEXT, BINARY, _from_base64),
    "TO_UTF8": Function(_TEXT, BINARY, str.encode),
    "FROM_UTF8": Function(_BYTES, STRING, _from_utf8),
}

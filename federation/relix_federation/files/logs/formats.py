"""Apache's and nginx's format strings."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from relix_federation.core.errors import SourceError

REQUEST_PARTS = ("method", "path", "protocol")

_COMMON = '%h %l %u %t "%r" %>s %b'
_NAMED = {"common": _COMMON, "clf": _COMMON, "combined": _COMMON + ' "%{Referer}i" "%{User-Agent}i"'}
_DIRECTIVES = {
    "host": "%h $remote_addr",
    "address": "%a",
    "ident": "%l",
    "user": "%u $remote_user",
    "request": "%r $request",
    "method": "%m $request_method",
    "path": "%U $request_uri",
    "protocol": "%H $server_protocol",
    "query": "%q",
    "at": "%t $time_local $time_iso8601",
    "status": "%s %>s $status",
    "bytes": "%b %B $body_bytes_sent",
    "bytes_sent": "$bytes_sent",
    "duration_us": "%D",
    "duration_s": "%T $request_time",
    "server": "%v $host",
}
_COLUMNS = {directive: name for name, directives in _DIRECTIVES.items() for directive in directives.split()}
_DIRECTIVE = re.compile(r"(%[<>]?(?:\{[^}]*\})?.?|\$\w+)", re.DOTALL)
_HEADER = re.compile(r"%\{([^}]+)\}i|\$http_(\w+)")
_QUOTED, _BRACKETED, _BARE = r'(?:[^"\\]|\\.)*', r"[^\]]*", r"[^ \t]*"


@dataclass(frozen=True)
class Field:
    directive: str
    columns: tuple[str, ...]
    pattern: str


@dataclass(frozen=True)
class LogFormat:
    """The fields of a line, and the literal texts before, between and after them."""

    fields: Sequence[Field]
    texts: Sequence[str]

    @property
    def columns(self) -> list[str]:
        return [name for field in self.fields for name in field.columns]

    def field_of(self, column: str) -> Field | None:
        return next((field for field in self.fields if column in field.columns), None)

    def pattern(self, captured: Collection[Field], *, padded: bool) -> str:
        """A regular expression whose groups are the whole line, and then the `captured` fields.

        A `padded` line may end in blanks, which makes the match slower.
        """
        fields = [f"({field.pattern})" if field in captured else field.pattern for field in self.fields]
        literals = [re.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", text) for text in self.texts]
        end = r")[ \t]*$" if padded else ")$"
        return "^(" + "".join(text + field for text, field in zip(literals, [*fields, end], strict=True))


def read_format(written: str) -> LogFormat:
    fields: list[Field] = []
    texts = [""]
    for index, piece in enumerate(_DIRECTIVE.split(_NAMED.get(written.lower(), written))):
        if index % 2 == 0 or piece == "%%":
            texts[-1] += piece[:1] if index % 2 else piece
            continue
        if piece == "%t":
            texts[-1] += "["
        pattern = {'"': _QUOTED, "[": _BRACKETED}.get(texts[-1][-1:], _BARE)
        if piece == "$time_local" and pattern == _BARE:
            pattern = f"{_BARE} {_BARE}"
        fields.append(Field(piece, _columns_of(piece), pattern))
        texts.append("]" if piece == "%t" else "")
    found = LogFormat(fields, texts)
    if not fields:
        raise SourceError(f"format must be common, combined, or an Apache or nginx format string, not '{written}'")
    if len({field.directive[0] for field in fields}) > 1:
        raise SourceError("the format mixes Apache's % directives with nginx's $ variables")
    if twice := next((name for name in found.columns if found.columns.count(name) > 1), None):
        raise SourceError(f"the format fills the column '{twice}' twice")
    return found


def _columns_of(directive: str) -> tuple[str, ...]:
    if header := _HEADER.fullmatch(directive):
        name = (header[1] or header[2]).lower().replace("-", "_")
        return ("agent" if name == "user_agent" else name,)
    if directive not in _COLUMNS:
        known = " ".join(each for each in _COLUMNS if each[0] == directive[0])
        raise SourceError(f"the format's {directive} is not supported; beside headers there are {known}")
    return REQUEST_PARTS if _COLUMNS[directive] == "request" else (_COLUMNS[directive],)

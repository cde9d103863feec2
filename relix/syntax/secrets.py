"""Redaction of secrets in declarations, so that printed text shows only values known to be public."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from relix.algebra.statements import ConnectionDeclaration, Field, SourceDeclaration, Statement
from relix.algebra.symbols import Setting, SettingCall, SettingMap
from relix.algebra.types import ScalarType
from relix_federation.core.secrecy import is_public

# Loose enough for a misspelt key, which is just when an error quotes the line.
_KEY = r"(?:\w*(?:pa?s+w|pwd|secret|token|api_?key|authorization|cookie)\w*|pass|(?<=[-?&])(?:key|auth|sig|signature))"
_PLACEHOLDERS = re.compile(r"(?:\$\{[^{}]+\})+")
# Placeholders, perhaps after a scheme or a name: `Bearer ${T}`, `AWS_SESSION_TOKEN:${T}`.
_FILLED_IN = re.compile(rf"(?:[A-Za-z_]+[ =:])?{_PLACEHOLDERS.pattern}")
_IN_BODY = rf"""(?<!\w){_KEY}\\?"?\s*(?::\s*\\?"|=)(?!{_PLACEHOLDERS.pattern}(?:\\?"|&|\Z))"""
_NEVER_SECRET = (ScalarType.BOOLEAN, ScalarType.DATE, ScalarType.TIME, ScalarType.TIMESTAMP, ScalarType.DURATION)
# The options that hold an address, which is shown but for its secrets.
_ADDRESSES = ("url", "uri", "path", "endpoint")

# The patterns below take milliseconds to compile, so that waits for a script that needs them.
_LOGINS = (
    # A password may hold an unescaped `@` or `/`; a port is told by what follows.
    r"://[^:/;?=]*:(?!\d+[/?;,][^@]*=)([^@]*(?:@[^@?]*(?=@))*)@",
    # A web API takes its token for the user, with no password or a dummy.
    r"\bhttps?://([^:/?#@]+)(?=(?::(?:x|x-oauth-basic|api_token)?)?@)",
    r"\A(?:jdbc:oracle:\w+:)?[\w$]+[/:](?!/)([^@:]+)@",
    rf"(?<=[(,/:]){_KEY}=([^&;)]+)",
)
# A parameter of a URL, or of a connection string as ODBC and libpq write them. A `;` ends none after `?` or `&`,
# unless another name follows.
_QUOTED = r"'(?:[^'\\]|\\.)*'|\{(?:[^}]|\}\})*\}(?=;|\Z)"
_PARAMETER = rf"(?:\A|(?<=[?&;#\s]))([\w.$%\[\]-]+)\s*=\s*({_QUOTED}|(?:(?!&|[;\s]\s*[\w.-]+\s*=|;\Z).)*)"
_NAMELESS = r"[?&#]([^=&#]+)(?=[&#]|\Z)"
# A script may not parse, so only its quotes and line ends can be relied on.
_URL = r"""(?:\bjdbc:|\b\w[\w+]*://)[^"\n]*"""
_BLOCK = r"\b(connection(?:\s+[^\s{};]+){1,3}|(?:headers|storage_options)\s*:?)\s*\{((?:\"[^\"\n]*\"|[^};])*)"
_ENTRY = r"""(?<![\w-])([\w-]++)["']?+\s*(?:[:=]?\s*(?:"([^"\n]*)"?|'([^'\n]*)'?)|[:=]\s*([^\s,"']+))"""
_DEFAULT = r"""(\w+)(?:"\s*\)|\s*:\s*in\s+\w+)\s*(?:\[\s*required\s*\]\s*)?\[\s*default\s*:\s*"([^"]+)"""
_BY_NAME = (
    r"""\b(?:bearer\s*\(|(?:basic|apikey)\s*\([^,\n]*,)\s*["']?([^"\n]+)"""
    rf"""|(?<!\w){_KEY}(?:__\s*:\s*__([^"\n]+)|=([^&;"\n]+)|"""
    r""""?\s*[:=]?\s*(?:"([^"]+)|['“]([^'”\n]+))|\s*:\s*([^\s,"]+?)(?=[\s,]|\}|\Z))"""
)
_MAY_CONNECT = re.compile(r"\b(?:url|uri|connection|password|http|headers|storage_options)\b|://", re.IGNORECASE)


class _Secret(NamedTuple):
    start: int
    end: int
    name: str = "password"


def mask_secrets(script: str) -> str:
    """`script` with stars for its secrets, each character in its place: what an error may quote."""
    if not _MAY_CONNECT.search(script):
        return script
    # With an escaped quote out of the way, a string ends at the next quote.
    return _replace_secrets(script, _secrets_in_script(script.replace('\\"', "__")), lambda name, value: _stars(value))


def _stars(secret: str) -> str:
    is_type = secret.upper() in ScalarType.__members__
    return secret if is_type else re.sub(".", "*", secret)


def _secrets_in_script(script: str) -> Iterator[_Secret]:
    for found in re.finditer(_BY_NAME, script, re.IGNORECASE):
        yield _Secret(*found.span(found.lastindex or 0))
    for found in re.finditer(_URL, script):
        yield from _secrets_in_address(found[0], found.start())
    for found in re.finditer(_DEFAULT, script, re.IGNORECASE):
        if _is_secret(found[1], found[2]):
            yield _Secret(*found.span(2))
    for block in re.finditer(_BLOCK, script, re.IGNORECASE):
        for found in re.compile(_ENTRY).finditer(script, *block.span(2)):
            name, last = found[1], found.lastindex or 0
            if name.lower() in _ADDRESSES or re.match(_URL, found[last]):
                yield from _secrets_in_address(found[last], found.start(last))
            elif _is_secret(name, found[last]):
                yield _Secret(*found.span(last))


def _secrets_in_address(address: str, offset: int = 0) -> Iterator[_Secret]:
    """The secrets in a URL or a connection string."""
    for pattern in _LOGINS:
        for found in re.finditer(pattern, address, re.IGNORECASE):
            yield _Secret(offset + found.start(1), offset + found.end(1))
    for found in re.finditer(_PARAMETER, address, re.DOTALL):
        name, value = found.groups()
        if _is_secret(name, value):
            is_password = re.search("pa?s+w|pwd", name, re.IGNORECASE)
            yield _Secret(offset + found.start(2), offset + found.end(2), "password" if is_password else name)
    for found in re.finditer(_NAMELESS, address) if "://" in address else ():
        yield _Secret(offset + found.start(1), offset + found.end(1), "parameter")


def _is_secret(name: str, value: str) -> bool:
    return not (is_public(name, value) or _FILLED_IN.fullmatch(value))


def _replace_secrets(text: str, secrets: Iterable[_Secret], substitute: Callable[[str, str], str]) -> str:
    """`text` with a substitute for each secret, given its name and value. Those that overlap count as one."""
    merged: list[_Secret] = []
    for each in sorted(secrets):
        if merged and each.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(each.end, merged[-1].end))
        elif each.start < each.end and not _PLACEHOLDERS.fullmatch(text, each.start, each.end):
            merged.append(each)
    pieces, done = [], 0
    for start, end, name in merged:
        pieces += [text[done:start], substitute(name, text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def without_secrets(statement: Statement) -> Statement:
    """The statement with `${OWNER_PASSWORD}` or the like for each value that may be a secret."""
    if isinstance(statement, ConnectionDeclaration):
        hider = _Redactor(statement.name)
        return statement.replace(options=tuple((k, hider.hide_option(k, v)) for k, v in statement.options))
    if not isinstance(statement, SourceDeclaration):
        return statement
    hider = _Redactor(statement.name)
    return statement.replace(
        path=statement.path and hider.hide_path(statement.path),
        options=tuple((key, hider.hide_field(key, value)) for key, value in statement.options),
        schema=statement.schema and tuple(map(hider.hide_default, statement.schema)),
    )


class _Redactor:
    """Placeholders for the secrets of one declaration. Two that differ never get the same."""

    def __init__(self, owner: str) -> None:
        self._owner = owner
        self._values: dict[str, list[str]] = {}

    def hide_option(self, key: str, value: Setting) -> Setting:
        """Redacts an option of a connection, which may have any key."""
        if not isinstance(value, str):
            return self._hide_named(key, str(value)) if type(value) is int and _is_secret(key, str(value)) else value
        if key.lower() == "path":
            return self.hide_path(value)
        is_address = key.lower() in _ADDRESSES or ("://" in value and is_public(key, value))
        return self._hide_address(value) if is_address else self._hide_named(key, value)

    def hide_field(self, key: str, value: Setting) -> Setting:
        """Redacts a field of a source, whose keys are ours."""
        match value:
            case SettingCall(word, (*names, str(secret))) if key == "auth":
                if _PLACEHOLDERS.fullmatch(secret) or not secret:
                    return value
                return SettingCall(
                    word, (*names, self._placeholder("password" if word == "basic" else "token", secret))
                )
            case SettingMap(entries) if key == "storage_options":
                return SettingMap(tuple((k, self._hide_storage_option(k, str(v)), n) for k, v, n in entries))
            case SettingMap(entries):
                return SettingMap(
                    tuple((k, self._hide_named(k, v) if isinstance(v, str) else v, n) for k, v, n in entries)
                )
            case str() if key == "body" and re.search(_IN_BODY, value, re.IGNORECASE):
                return self._placeholder("body", value)
            case str() if key in _ADDRESSES:
                return self._hide_address(value)
            case str() if key == "query":
                return _replace_secrets(value, _passwords_in_sql(value), self._placeholder)
        return value

    def _hide_storage_option(self, name: str, value: str) -> str:
        return self._hide_address(value) if "endpoint" in name.lower() else self._hide_named(name, value)

    def hide_path(self, path: str) -> str:
        return self._hide_address(path) if "://" in path else path

    def hide_default(self, field: Field) -> Field:
        """Redacts the default of an input column, which is sent as a parameter or a header."""
        if not (field.http and field.http.is_input and field.http.default) or field.type in _NEVER_SECRET:
            return field
        default = self._hide_named(field.http.destination[1], field.http.default)
        return field.replace(http=replace(field.http, default=default))

    def _hide_address(self, address: str) -> str:
        return _replace_secrets(address, _secrets_in_address(address), self._placeholder)

    def _hide_named(self, name: str, value: str) -> str:
        return self._placeholder(name, value) if _is_secret(name, value) else value

    def _placeholder(self, name: str, value: str) -> str:
        variable = re.sub(r"\W", "_", f"{self._owner}_{name}").upper()
        values = self._values.setdefault(variable, [])
        if value not in values:
            values.append(value)
        number = values.index(value) + 1
        return f"${{{variable}}}" if number == 1 else f"${{{variable}_{number}}}"


def mask_passwords_of(query: str, text: str) -> str:
    """`text`, which quotes a raw SQL query, with stars for that query's passwords."""
    found = {query[each.start : each.end] for each in _passwords_in_sql(query)}
    inline = {each for each in found if not _PLACEHOLDERS.fullmatch(each)}
    quoted = (each for each in _passwords_in_sql(text) if text[each.start : each.end] in inline)
    return _replace_secrets(text, quoted, lambda name, value: "***") if inline else text


def _passwords_in_sql(query: str) -> Iterator[_Secret]:
    """The passwords of a URL or a connection string in raw SQL, as dblink takes one."""
    for found in re.finditer(rf"{_LOGINS[0]}|(?<!\w){_KEY}=([^&;'\s]+)", query, re.IGNORECASE):
        yield _Secret(*found.span(found.lastindex or 0))

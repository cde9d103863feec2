"""Where passwords stand in declarations, so that nothing we print shows one."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from relix.algebra.statements import Field
from relix.algebra.symbols import Form, Keyed, Options, Setting
from relix.algebra.types import ScalarType

# Loose enough for a misspelt key, which is just when an error quotes the line.
_KEY = r"(?:\w*(?:pa?s+w|pwd|secret|token|api_?key|authorization|cookie)\w*|pass|(?<=[-?&])(?:key|auth|sig|signature))"
_PLACEHOLDERS = re.compile(r"(?:\$\{[^{}]+\})+")
_AFTER_SCHEME = re.compile(rf"(?:[A-Za-z]+[ =])?{_PLACEHOLDERS.pattern}")
_IN_BODY = rf'"{_KEY}"\s*:\s*"(?!{_PLACEHOLDERS.pattern}")'


def _in_url(stop: str) -> str:
    """After `user:`, or as a parameter. A password may hold an unescaped `@` or `/`; a port is told by what follows."""
    after_user = rf"://[^:/;?={stop}]*:(?!\d+[/?;,][^@{stop}]*=)([^@{stop}]*(?:@[^@?{stop}]*(?=@))*)@"
    return rf"{after_user}|(?<!\w){_KEY}=('[^'{stop}]*'|\{{[^}}{stop}]*\}}|[^&;{stop}]+)"


# These two take milliseconds to compile, so that waits for a script that needs them.
_IN_VALUE = _in_url("")
# A script may not parse, so only its quotes and line ends can be relied on.
_IN_SCRIPT = (
    _in_url(r'"\n')
    + r"""|\b(?:bearer\s*\(|(?:basic|apikey)\s*\([^,\n]*,)\s*["']?([^"\n]+)"""
    + rf"""|(?<!\w){_KEY}(?:"\s*\)|\s*:\s*in\s+\w+)\s*\[\s*default\s*:\s*"([^"]+)"""
    + rf"""|(?<!\w){_KEY}(?:__\s*:\s*__([^"\n]+)|"""
    + r""""?\s*[:=]?\s*(?:"([^"]+)|['“]([^'”\n]+))|\s*:\s*([^\s,"]+?)(?=[\s,]|\}|\Z))"""
)
_MAY_CONNECT = re.compile(r"\b(?:url|uri|connection|password|http)\b|://", re.IGNORECASE)


def masked(script: str) -> str:
    """`script` with stars for its passwords, each character in its place: what an error may quote."""
    if not _MAY_CONNECT.search(script):
        return script
    # With an escaped quote out of the way, a string ends at the next quote.
    plain = script.replace('\\"', "__")
    return _replaced(script, plain, _IN_SCRIPT, _stars)


def _stars(secret: str) -> str:
    is_type = secret.upper() in ScalarType.__members__
    return secret if is_type else re.sub(".", "*", secret)


def with_placeholders(owner: str, options: Options) -> Options:
    """`options` with each password that is written out replaced by `${OWNER_PASSWORD}` or the like."""

    def hidden(key: str, value: str) -> str:
        if re.fullmatch(_KEY, key, re.IGNORECASE):
            return value if _PLACEHOLDERS.fullmatch(value) else f"${{{owner.upper()}_{key.upper()}}}"
        return _replaced(value, value, _IN_VALUE, lambda _: f"${{{owner.upper()}_PASSWORD}}")

    def setting(key: str, value: Setting) -> Setting:
        match value:
            case Form(word, (*names, str(secret))) if key == "auth":
                return Form(word, (*names, hidden("password" if word == "basic" else "token", secret)))
            case Keyed(entries):
                return Keyed(tuple((k, _as_sent(owner, k, v) if isinstance(v, str) else v, n) for k, v, n in entries))
            case str() if key == "body" and re.search(_IN_BODY, value, re.IGNORECASE):
                return f"${{{owner.upper()}_BODY}}"
        return hidden(key, value) if isinstance(value, str) and value else value

    return tuple((key, setting(key, value)) for key, value in options)


def _as_sent(owner: str, name: str, value: str) -> str:
    """The value of a header or a URL's parameter; or a placeholder, if its name says that it is a credential."""
    is_secret = re.search(rf"{_KEY}(?!\w)", f"?{name}", re.IGNORECASE) and not _AFTER_SCHEME.fullmatch(value)
    return f"${{{owner.upper()}_{name.upper().replace('-', '_')}}}" if is_secret else value


def with_hidden_default(owner: str, field: Field) -> Field:
    """The same for the default of an input column."""
    if not (field.http and field.http.is_input and field.http.default):
        return field
    default = _as_sent(owner, field.http.destination[1], field.http.default)
    return field.replace(http=replace(field.http, default=default))


def _replaced(text: str, searched: str, pattern: str, substitute: Callable[[str], str]) -> str:
    """`text` with a substitute for each secret that `pattern` finds in `searched`, which is as long."""
    pieces, done = [], 0
    for found in re.finditer(pattern, searched, re.IGNORECASE):
        start, end = found.span(found.lastindex or 0)
        if start < end and not _PLACEHOLDERS.fullmatch(text, start, end):
            pieces += [text[done:start], substitute(text[start:end])]
            done = end
    return "".join([*pieces, text[done:]])

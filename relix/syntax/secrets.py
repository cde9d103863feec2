"""Where passwords stand in declarations, so that nothing we print shows one."""

from __future__ import annotations

import re

from relix.algebra.symbols import Options

_KEY = r"\w*(?:password|passwd|pwd|secret|token|api_?key)\w*"
_PLACEHOLDER = re.compile(r"\$\{[^{}]+\}")
# A password may hold an unescaped `@` or `/`, so it runs to the last `@`.
_IN_URL = re.compile(rf"://[^:/@]*:(.+)@|(?<!\w){_KEY}\s*=\s*('[^']*'|\{{[^}}]*\}}|[^&;]+)", re.IGNORECASE | re.DOTALL)
# The same in a script that may not parse, where only quotes and line ends can be relied on.
_IN_SCRIPT = re.compile(
    rf"""://[^:/@"\n]*:((?:\\"|[^"\n])+)@|(?<=[?&;" ]){_KEY}=((?:\\"|[^&;"\n])+)"""
    rf"""|(?<!\w){_KEY}"?\s*[:=]?\s*(?:"((?:\\"|[^"\n])+)|'([^'\n]+))|(?<!\w)password\s*:\s*(\w+)""",
    re.IGNORECASE,
)
_MAY_CONNECT = re.compile(r"\b(?:url|uri|connection|password)\b|://", re.IGNORECASE)
_TYPE_WORDS = ("string", "any")


def masked(script: str) -> str:
    """`script` with stars for its passwords, each character in its place: what an error may quote."""
    if not _MAY_CONNECT.search(script):
        return script
    return _IN_SCRIPT.sub(lambda found: _replaced(found, None), script)


def with_placeholders(owner: str, options: Options) -> Options:
    """`options` with each password that is written out replaced by `${OWNER_PASSWORD}` or the like."""

    def hidden(key: str, value: str) -> str:
        if re.fullmatch(_KEY, key, re.IGNORECASE):
            return value if _PLACEHOLDER.fullmatch(value) else f"${{{owner.upper()}_{key.upper()}}}"
        return _IN_URL.sub(lambda found: _replaced(found, f"${{{owner.upper()}_PASSWORD}}"), value)

    return tuple((key, hidden(key, value) if isinstance(value, str) and value else value) for key, value in options)


def _replaced(found: re.Match[str], replacement: str | None) -> str:
    group = found.lastindex or 0
    secret = found[group]
    if _PLACEHOLDER.fullmatch(secret) or (replacement is None and secret.lower() in _TYPE_WORDS):
        return found[0]
    start, end = (edge - found.start() for edge in found.span(group))
    return found[0][:start] + (replacement or "*" * len(secret)) + found[0][end:]

"""Keeping credentials out of messages about requests."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from relix_federation.core.secrecy import is_public


def shown_url(url: str) -> str:
    """A URL as it was declared, without its user and its parameters."""
    return re.sub(r"[?#].*", "", re.sub(r"(?<=://)[^?#]*@", "", url), flags=re.DOTALL)


def secrets_in(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """The values of those headers or parameters that may be credentials; also without a scheme such as `Bearer`."""
    values = [value.strip() for name, value in pairs if not is_public(name, value)]
    return [*values, *(value.rpartition(" ")[2] for value in values)]


def redact_secrets(text: str, secrets: Iterable[str]) -> str:
    """`text` with stars for each secret, as it is or as a URL or JSON would spell it."""
    spellings = {
        spelling
        for each in filter(None, secrets)
        for escaped in [json.dumps(each)[1:-1]]
        for spelling in (each, quote(each), quote_plus(each), escaped, escaped.replace("/", "\\/"))
    }
    longest_first = sorted(spellings, key=len, reverse=True)
    pattern = "|".join(re.escape(each) if len(each) > 3 else rf"\b{re.escape(each)}\b" for each in longest_first)
    return re.sub(pattern, "***", text) if pattern else text

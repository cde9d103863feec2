"""The TLS parameters of a MySQL URL, as PyMySQL's arguments.

Left to SQLAlchemy they arrive as text, so that `false` is true, and `ssl_verify_cert` makes the driver forget `ssl_ca`.
"""

from __future__ import annotations

import ssl
from enum import IntEnum
from typing import Any

from sqlalchemy import URL

from relix_federation.alchemy.urls import parameters_of
from relix_federation.core.errors import SourceError


class SslMode(IntEnum):
    DISABLED = 0
    PREFERRED = 1
    REQUIRED = 2
    VERIFY_CA = 3
    VERIFY_IDENTITY = 4


def _boolean_modes(on: SslMode, off: SslMode) -> dict[str, SslMode]:
    return {**dict.fromkeys(("true", "yes", "on", "1"), on), **dict.fromkeys(("false", "no", "off", "0"), off)}


# Names and values are as `_normalize` gives them. PREFERRED asks for nothing.
_MODES = {
    "sslmode": {
        **{mode.name.lower().replace("_", ""): mode for mode in SslMode},
        "disable": SslMode.DISABLED,
        "trust": SslMode.REQUIRED,
        "verifyfull": SslMode.VERIFY_IDENTITY,  # MariaDB's
    },
    "ssldisabled": _boolean_modes(SslMode.DISABLED, SslMode.REQUIRED),
    **dict.fromkeys(("ssl", "usessl"), _boolean_modes(SslMode.REQUIRED, SslMode.DISABLED)),
    "requiressl": _boolean_modes(SslMode.REQUIRED, SslMode.PREFERRED),
    **dict.fromkeys(("sslverifycert", "verifyservercertificate"), _boolean_modes(SslMode.VERIFY_CA, SslMode.PREFERRED)),
    **dict.fromkeys(
        ("sslverifyidentity", "sslcheckhostname"), _boolean_modes(SslMode.VERIFY_IDENTITY, SslMode.PREFERRED)
    ),
}
_SETTINGS = ("sslca", "sslcapath", "sslcert", "sslkey", "sslkeypassword", "sslcipher")
_VERIFICATION_PARAMETERS = (
    "sslmode",
    "sslverifycert",
    "verifyservercertificate",
    "sslverifyidentity",
    "sslcheckhostname",
)


def split_tls(url: URL) -> tuple[URL, dict[str, Any]]:
    """The URL without its TLS parameters, and the arguments that stand for them."""
    given = parameters_of(url)
    modes = [(key, _parse_mode(key, value)) for key, value in given if _normalize(key) in _MODES]
    settings = {_normalize(key): value for key, value in given if _normalize(key) in _SETTINGS}
    rest = url.difference_update_query([key for key in url.query if _normalize(key) in (*_MODES, *_SETTINGS)])
    strictest, mode = max(modes, key=lambda each: each[1], default=("", SslMode.PREFERRED))
    if off := next((key for key, each in modes if each is SslMode.DISABLED), None):
        if mode > SslMode.PREFERRED:
            raise SourceError(f"in the URL, `{off}` turns TLS off and `{strictest}` asks for it; drop one of them")
        return rest, {"ssl_disabled": True}
    if "sslca" in settings or "sslcapath" in settings:
        is_explicit = any(_normalize(key) in _VERIFICATION_PARAMETERS for key, _ in modes)
        mode = max(mode, SslMode.VERIFY_CA if is_explicit else SslMode.VERIFY_IDENTITY)
    return rest, {"ssl": _create_context(mode, settings)} if settings or mode > SslMode.PREFERRED else {}


def _normalize(word: str) -> str:
    return word.lower().replace("-", "").replace("_", "")


def _parse_mode(key: str, value: str) -> SslMode:
    modes = _MODES[_normalize(key)]
    if _normalize(value) not in modes:
        allowed = "true or false" if "true" in modes else f"one of {', '.join(SslMode.__members__)}"
        raise SourceError(f"the URL's `{key}` must be {allowed}")
    return modes[_normalize(value)]


def _create_context(mode: SslMode, settings: dict[str, str]) -> ssl.SSLContext:
    subject = "`ssl_ca`"
    try:
        context = ssl.create_default_context(cafile=settings.get("sslca"), capath=settings.get("sslcapath"))
        subject = "`ssl_cert` and `ssl_key`"
        if "sslcert" in settings or "sslkey" in settings:
            # Given no password, OpenSSL would ask for one at the terminal.
            password = settings.get("sslkeypassword", "")
            context.load_cert_chain(settings.get("sslcert", ""), settings.get("sslkey"), password)
        subject = "`ssl_cipher`"
        if "sslcipher" in settings:
            context.set_ciphers(settings["sslcipher"])
    except OSError as error:
        raise SourceError(f"the URL's {subject} cannot be used: {error.strerror or error}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the certificates that MySQL makes for itself would not pass
    context.check_hostname = mode is SslMode.VERIFY_IDENTITY
    context.verify_mode = ssl.CERT_REQUIRED if mode >= SslMode.VERIFY_CA else ssl.CERT_NONE
    return context

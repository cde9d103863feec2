"""The HTTP client: redirects, retries, and which origin gets the credentials."""

from __future__ import annotations

import base64
import itertools
import logging
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote_plus, urlencode
from weakref import WeakSet

import httpx

from relix_federation.core.errors import SourceError, Unreachable
from relix_federation.core.process import forks
from relix_federation.core.process.stopping import current_stop, on_stop, run_detached
from relix_federation.http.content import find_compression
from relix_federation.http.request import Pairs
from relix_federation.http.secrecy import redact_secrets, secrets_in

RETRIES = 4
LONGEST_WAIT = 60
_FIRST_WAIT = 0.5
# The first is at once, as the server may only have closed an idle connection.
_WAITS_AFTER_A_DROP = (0, 0.5, 1)
_MAX_REDIRECTS = 10
_EXCERPT = 200
_TIMEOUT = httpx.Timeout(60, connect=30)
_DEFAULT_HEADERS = {"User-Agent": "relix", "Accept-Encoding": "gzip, deflate"}

T = TypeVar("T")

_sending = ContextVar("sending", default=False)
_filters_lock = forks.Lock()


@contextmanager
def _unlogged() -> Iterator[None]:
    """Keeps this context's requests out of httpx's log, which shows each whole URL, though that may hold a key."""

    def is_other(record: logging.LogRecord) -> bool:
        return not _sending.get()

    # The list is replaced, not changed, as another thread may be going through it.
    logger, token = logging.getLogger("httpx"), _sending.set(True)
    with _filters_lock:
        logger.filters = [*logger.filters, is_other]
    try:
        yield
    finally:
        _sending.reset(token)
        with _filters_lock:
            logger.filters = [each for each in logger.filters if each is not is_other]


class Unavailable(SourceError):
    """The server broke off, or kept saying that it cannot answer now."""


class _Dropped(Unavailable):
    """The connection ended before the response did."""


def retry_if_dropped(fetch: Callable[[], T]) -> T:
    """`fetch` sends a request and reads all of its response."""
    for wait in _WAITS_AFTER_A_DROP:
        with suppress(_Dropped):
            return fetch()
        current_stop().sleep(wait)
    return fetch()


def basic_credentials(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def with_parameters(url: httpx.URL, parameters: Pairs, dropped: Iterable[str] = ()) -> httpx.URL:
    """`url` with parameters appended. Those that it has keep their spelling, unless they are `dropped`."""
    names = set(dropped)
    kept = [each for each in url.query.decode().split("&") if unquote_plus(each.partition("=")[0]) not in names]
    return url.copy_with(query="&".join(filter(None, (*kept, urlencode(parameters)))).encode() or None)


def parse_web_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Parses and checks the URL that a declaration gives, or that a server at `base` points to."""
    whose = "the server points to something that" if base else "the url"
    try:
        url = base.join(text) if base else httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise SourceError(f"{whose} is not an http or https URL")
    if base and (base.scheme, url.scheme) == ("https", "http"):
        raise SourceError("the server points from https to http, which is not followed")
    return url.copy_with(username="", password="") if base else url


class Client:
    """The requests of one scan. Only the origin of `url` gets its user, the `headers` and the `key` parameter."""

    def __init__(self, url: str, headers: Pairs = (), key: Pairs = (), secrets: Iterable[str] = ()) -> None:
        given = parse_web_url(url)
        self.url = given.copy_with(username="", password="")
        self._headers = list(headers)
        if given.userinfo and not any(name.lower() == "authorization" for name, _ in headers):
            self._headers.append(("Authorization", basic_credentials(given.username, given.password)))
        self._key = key
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._secrets = [*secrets, given.password, *secrets_in([*self._headers, *given.params.multi_items()])]
        self._secrets += [value for _, value in key]
        try:
            self._client = httpx.Client(timeout=_TIMEOUT)
        except (OSError, ValueError, ImportError) as error:
            raise SourceError(
                f"the environment's proxy or certificates cannot be used: {type(error).__name__}"
            ) from None

    def close(self) -> None:
        self._client.close()

    def excerpt(self, said: str) -> str:
        """A short, redacted excerpt of a server's text, which may repeat the secrets that it was sent."""
        text = " ".join(redact_secrets(said, self._secrets).split())
        return text if len(text) <= _EXCERPT else text[:_EXCERPT] + "…"

    @contextmanager
    def response(
        self, method: str, url: httpx.URL, body: bytes | None = None, conditions: Mapping[str, str] | None = None
    ) -> Iterator[httpx.Response]:
        """A response of 2xx, or of 304 to `conditions`, whose content is still to be read."""
        try:
            with (
                on_stop(self._hang_up),
                closing(self._follow_redirects(method, url, body, conditions or {})) as response,
            ):
                find_compression(response)
                if not (response.is_success or (conditions and response.status_code == 304)):
                    raise self._status_error(response)
                if response.status_code == 206 and not any(name.lower() == "range" for name, _ in self._headers):
                    raise SourceError("the server answered 206 with a part of the content, though all was asked for")
                yield response
                return
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            failure: SourceError = Unreachable(f"cannot connect: {self.excerpt(str(error))}")
        except httpx.TimeoutException:
            failure = Unavailable(f"no answer in {_TIMEOUT.read} seconds")
        except httpx.TransportError as error:
            kind = _Dropped if isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError) else Unavailable
            failure = kind(f"the connection failed: {self.excerpt(str(error))}")
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            failure = SourceError(f"the response cannot be read: {self.excerpt(str(error))}")
        # Raised here, it has no cause that holds the request.
        raise failure

    def _note_socket(self, event: str, details: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._sockets.add(details["return_value"].get_extra_info("socket"))

    def _hang_up(self) -> None:
        for each in list(self._sockets):
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)  # beneath TLS, which another thread is reading

    def _follow_redirects(
        self, method: str, url: httpx.URL, body: bytes | None, conditions: Mapping[str, str]
    ) -> httpx.Response:
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send_with_retries(self._build_request(method, url, body, conditions))
            if not response.has_redirect_location:
                return response
            response.close()
            url = parse_web_url(response.headers["Location"], url)
            if response.status_code == 303 or (response.status_code in (301, 302) and method == "POST"):
                method, body = "GET", None
        raise SourceError(f"the server redirects more than {_MAX_REDIRECTS} times")

    def _build_request(
        self, method: str, url: httpx.URL, body: bytes | None, conditions: Mapping[str, str]
    ) -> httpx.Request:
        headers = httpx.Headers({**_DEFAULT_HEADERS, **conditions})
        if body is not None:
            headers["Content-Type"] = "application/json"
        if (url.scheme, url.host, url.port) == (self.url.scheme, self.url.host, self.url.port):
            headers.update([(name.encode(), value.strip().encode()) for name, value in self._headers])
            url = with_parameters(url, [pair for pair in self._key if pair[0] not in url.params])
        elif body is not None:
            raise SourceError("the server points to another origin, and the request's body is not sent there")
        else:
            url = with_parameters(url, (), dropped=(name for name, _ in self._key))
        return httpx.Request(method, url, headers=headers, content=body, extensions={"trace": self._note_socket})

    def _send_unlogged(self, request: httpx.Request) -> httpx.Response:
        with _unlogged():
            return self._client.send(request, stream=True)

    def _send_with_retries(self, request: httpx.Request) -> httpx.Response:
        for attempt in itertools.count():
            response = run_detached(partial(self._send_unlogged, request))
            asked = _retry_after(response)
            wait = _FIRST_WAIT * 2**attempt if asked is None else asked
            if not _is_transient(response) or attempt == RETRIES or wait > LONGEST_WAIT:
                break
            response.close()
            current_stop().sleep(wait)
        return response

    def _status_error(self, response: httpx.Response) -> SourceError:
        start = next(response.iter_bytes(64 * _EXCERPT), b"")
        said = self.excerpt(start.decode(errors="replace"))
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
        message = f"the server answered {status}{': ' * bool(said)}{said}"
        return Unavailable(message) if _is_transient(response) else SourceError(message)


def _is_transient(response: httpx.Response) -> bool:
    return response.status_code == 429 or response.is_server_error


def _retry_after(response: httpx.Response) -> float | None:
    """The seconds to wait, from a Retry-After header that gives seconds or a date."""
    text = response.headers.get("Retry-After", "")
    try:
        seconds = int(text) if text.isdigit() else (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None
    return max(0, seconds)

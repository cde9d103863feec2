"""A web server on loopback, whose answers a test decides."""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Reply:
    """`content` is bytes, or a value to send as JSON."""

    content: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


# The answer that is none: the connection is closed.
HANG_UP = Reply(status=0)


@dataclass
class Seen:
    method: str
    target: str
    headers: object
    body: str

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        seen = Seen(self.command, self.path, self.headers, body)
        self.server.seen.append(seen)
        given = self.server.answer(seen)
        if given is HANG_UP:
            return
        reply = given if isinstance(given, Reply) else Reply(given)
        content = reply.content if isinstance(reply.content, bytes) else json.dumps(reply.content).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_QUERY = answer

    def log_message(self, *parts):
        pass


def certificate(folder):
    """A file with a new key and a certificate for 127.0.0.1."""
    file = folder / "loopback.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", file]
    name = ["-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", "req", "-x509", *key, *name, "-out", file], check=True, capture_output=True)
    return file


@contextmanager
def serving(answer=None, certificate=None):
    """A server with a `url`, the requests that it has `seen`, and an `answer` to give for each."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        server.answer, server.seen = answer, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

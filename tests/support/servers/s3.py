"""An S3 server (moto) on loopback, which records its requests and can fail or delay chosen ones."""

import logging
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote

ACCESS_KEY, SECRET_KEY, REGION = "AKIATESTONLY00000000", "not-a-real/secret+key", "us-east-1"
_CODES = {403: "AccessDenied", 500: "InternalError", 503: "SlowDown"}


@dataclass
class Request:
    line: str  # such as "GET /bucket/key?query"
    bytes: int = 0  # of the response's body


@dataclass
class _Fault:
    pattern: str
    status: int | None
    seconds: float
    times: float
    after: int


class S3Server:
    def __init__(self):
        from moto.moto_server.werkzeug_app import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._app = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self._faults, self._lock, self._released = [], threading.Lock(), threading.Event()
        self._buckets = 0
        self.requests = []
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        self.options = {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY, "region": REGION, "endpoint": self.endpoint}
        self.environment = {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def file_system(self):
        from pyarrow.fs import S3FileSystem

        return S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )

    def create_bucket(self):
        self._buckets += 1
        self.file_system().create_dir(name := f"lake-{self._buckets}")
        return name

    @contextmanager
    def fault(self, pattern, status=None, seconds=0.0, times=float("inf"), after=0):
        """Requests whose line matches wait for `seconds`, and get the `status`. The first `after` of them pass."""
        self._released.clear()
        self._faults.append(fault := _Fault(pattern, status, seconds, times, after))
        try:
            yield
        finally:
            self._faults.remove(fault)
            self._released.set()

    def _fault_for(self, line):
        with self._lock:
            for fault in self._faults:
                if re.search(fault.pattern, line):
                    fault.after -= 1
                    if fault.after < 0 < fault.times:
                        fault.times -= 1
                        return fault
        return None

    def _serve(self, environ, start_response):
        request = Request(f"{environ['REQUEST_METHOD']} {unquote(environ['RAW_URI'])}")
        self.requests.append(request)
        if fault := self._fault_for(request.line):
            self._released.wait(fault.seconds)
            if fault.status:
                environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
                start_response(f"{fault.status} Failed", [("Content-Type", "application/xml")])
                # Some servers echo what they were sent.
                message = f"refused for {ACCESS_KEY} and {SECRET_KEY}"
                return [f"<Error><Code>{_CODES[fault.status]}</Code><Message>{message}</Message></Error>".encode()]
        body = b"".join(self._app(environ, start_response))
        request.bytes = len(body)
        return [body]

    def close(self):
        self._server.shutdown()
        self._server.server_close()

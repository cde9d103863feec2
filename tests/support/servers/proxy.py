"""A loopback proxy in front of a test's own server, which can cut its connections or fall silent."""

import socket
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Proxy:
    """While it is `silent` it accepts connections and passes nothing on. It cuts one that sends more than `most`."""

    def __init__(self, url, listener):
        self.answer_delay = 0
        parts = urlsplit(url)
        login, at, _ = parts.netloc.rpartition("@")
        self.url = parts._replace(netloc=f"{login}{at}127.0.0.1:{listener.getsockname()[1]}").geturl()
        self.silent, self.most = False, float("inf")
        self.ignored = threading.Event()
        self.clients = set()
        self.round_trips = 0  # how often a client spoke after the server had
        self._has_answered = True
        self._server, self._listener = (parts.hostname, parts.port), listener
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for client in list(self.clients):
            _hang_up(client)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.clients.add(client)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, socket.create_connection(self._server) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=self._pass_on, args=(server, client), daemon=True)
            answers.start()
            self._pass_on(client, server)
            answers.join()
        self.clients.discard(client)

    def _pass_on(self, source, target):
        passed = 0
        with suppress(OSError):
            while (data := source.recv(65_536)) and (passed := passed + len(data)) <= self.most:
                if self.silent:
                    self.ignored.set()
                else:
                    if source not in self.clients:
                        time.sleep(self.answer_delay)
                    self.round_trips += source in self.clients and self._has_answered
                    self._has_answered = source not in self.clients
                    target.sendall(data)
        _hang_up(source)
        _hang_up(target)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def proxy_to(url):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = Proxy(url, listener)
        try:
            yield proxy
        finally:
            _hang_up(listener)
            proxy.cut()

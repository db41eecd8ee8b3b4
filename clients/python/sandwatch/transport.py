"""Requests to a daemon's calls_listen, over connections that are kept."""
import contextlib
import http.client
import os
import queue
import re
import socket
import ssl
import time
import urllib.parse
from typing import Mapping, Optional

from .errors import Error

RETRY_SECONDS = 0.05


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class Transport:
    def __init__(self, server: str, token: str, ca_file: Optional[str], timeout: float) -> None:
        self.server, self.url, self.timeout = server, urllib.parse.urlsplit(server), timeout
        if self.url.scheme not in ("http", "https") and not server.startswith("/"):
            raise Error(f"The server must be an http or https URL, or a socket's absolute path, and not {server!r}.")
        if self.url.scheme and not (self.url.hostname and self.url.port != 0):  # `port` raises ValueError unless it is a number
            raise Error(f"The server's URL must name a host, and {server!r} does not.")
        if not re.fullmatch("[!-~]+", token):  # http.client's own error would quote it
            raise Error("The token file must hold one word of ASCII, and nothing else.")
        self.tls = ssl.create_default_context(cafile=ca_file) if self.url.scheme == "https" else None
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream"}
        self.idle: "queue.LifoQueue[http.client.HTTPConnection]" = queue.LifoQueue()
        self.owner = os.getpid()

    def take_connection(self) -> http.client.HTTPConnection:
        if self.owner != os.getpid():  # after a fork, two processes on one connection would read each other's answers
            self.idle, self.owner = queue.LifoQueue(), os.getpid()
        with contextlib.suppress(queue.Empty):
            return self.idle.get_nowait()
        if self.tls:
            return http.client.HTTPSConnection(self.url.netloc, timeout=self.timeout, context=self.tls)
        if self.url.scheme:
            return http.client.HTTPConnection(self.url.netloc, timeout=self.timeout)
        return UnixConnection(self.server, self.timeout)

    def post(self, route: str, parameters: Mapping[str, object], body: bytes) -> tuple[http.client.HTTPResponse, bytes]:
        """Every request can be repeated, and is while the daemon changes its worker."""
        query = urllib.parse.urlencode({name: value for name, value in parameters.items() if value is not None}, doseq=True)
        prefix = self.url.path.rstrip("/") if self.url.scheme else ""
        deadline = time.monotonic() + self.timeout
        while time.monotonic() < deadline:
            connection = self.take_connection()
            was_kept = connection.sock is not None
            try:
                with contextlib.suppress(BrokenPipeError, ssl.SSLEOFError):  # a refusal can come before the whole body has gone
                    connection.request("POST", f"{prefix}/api/{route}?{query}", body, self.headers)
                response = connection.getresponse()
                data = response.read()
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                if not isinstance(error, (ConnectionResetError, http.client.HTTPException)) and not was_kept:
                    raise Error(f"The monitor cannot be reached, so nothing may go back: {error}") from error
            else:
                self.idle.put(connection)
                if response.status != http.HTTPStatus.SERVICE_UNAVAILABLE:
                    return response, data
            time.sleep(0 if was_kept and connection.sock is None else RETRY_SECONDS)
        raise Error("The monitor did not answer in time, so nothing may go back.")

    def close(self) -> None:
        while not self.idle.empty():
            self.idle.get().close()

"""Azurite and an emulator of Google Cloud Storage on loopback, and a relay that makes their requests fail."""

import contextlib
import gzip
import http.client
import http.server
import importlib.util
import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from urllib.parse import unquote

import pytest

from s3_server import ACCOUNT, ACCOUNT_KEY


def _missing(what):
    if os.environ.get("REQUIRE_EMULATORS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed; .ci/run installs it")


@contextlib.contextmanager
def azurite():
    """Yields its port."""
    program = shutil.which("azurite-blob", path=Path(sys.prefix, "node_modules", ".bin"))
    if not program:
        _missing("Azurite")
    options = ["--blobHost", "127.0.0.1", "--blobPort", "0", "--disableTelemetry", "--inMemoryPersistence"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [program, *options, "--silent", "--skipApiVersionCheck"],
            cwd=folder,
            env={**os.environ, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"},
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        try:
            ready = next((line for line in process.stdout if "listens on" in line), "")
            assert ready, "Azurite did not start"
            yield int(re.search(r"127\.0\.0\.1:(\d+)", ready)[1])
        finally:
            process.kill()


@contextlib.contextmanager
def google():
    """Yields its port."""
    if not importlib.util.find_spec("gcp_storage_emulator"):
        _missing("gcp-storage-emulator")
    from gcp_storage_emulator.server import create_server

    logging.getLogger("gcp_storage_emulator").setLevel(logging.CRITICAL)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with create_server("127.0.0.1", port, in_memory=True):
        yield port


class Relay(http.server.ThreadingHTTPServer):
    """Passes requests on to a port on loopback."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.url = target, f"http://127.0.0.1:{self.server_port}"
        # Each is a method, and a path with its query. `before` gets the same, and may return a status.
        self.requests, self.before = [], lambda method, path: None
        # Google sends an object that is stored with gzip unpacked, which its emulator does not.
        self.unpacks = False

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # A client may hang up early.
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.body()
        self.server.requests.append(request := (self.command, unquote(self.path)))
        if status := self.server.before(*request):
            return self.answer(status, {"content-length": "0"}, b"")
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as target:
            target.request(self.command, self.path, body, headers)
            response = target.getresponse()
            headers, content = {name.lower(): value for name, value in response.getheaders()}, response.read()
        if self.server.unpacks and "alt=media" in self.path:
            content = gzip.decompress(content)
            headers["x-guploader-response-body-transformations"] = "gunzipped"
        if self.command != "HEAD":
            headers["content-length"] = str(len(content))
        return self.answer(response.status, headers, content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def handle_expect_100(self):
        """Azure's client misreads an error that arrives together with a 100 Continue."""
        return self.headers["Content-Length"] == "0" or super().handle_expect_100()

    def body(self):
        """As it was sent, in chunks or not."""
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks, size = [], None
        while size != 0:
            line = self.rfile.readline()
            size = int(line, 16)
            chunks += [line, self.rfile.read(size + 2)]
        return b"".join(chunks)

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in (headers | {"connection": "close"}).items():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass

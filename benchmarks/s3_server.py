"""An S3 server on loopback that can add a delay to each request, and counts what it sends.

A slow server would hide the delay, so by default this one answers from a folder with `sendfile`.
It has only the calls that reading needs, and checks no signature. With a `backend` it passes each
request on to a full server.
"""

import contextlib
import http.client
import multiprocessing
import time
import urllib.parse
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import Any

from s3_backends import BACKENDS, BUCKET, KEYS, upload


def _etag(path: Path) -> str:
    return f'"{path.stat().st_mtime_ns:x}"'


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    files: dict[str, Path]
    backend_port: int | None = None
    delay = 0.0
    sizes: list[int]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server
    _backend: http.client.HTTPConnection | None = None

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        time.sleep(self.server.delay)
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        if self.server.backend_port is not None:
            self._forward(self.server.backend_port)
        elif "list-type" in query:
            self._list(query.get("prefix", ""))
        elif path := self.server.files.get(url.path.removeprefix(f"/{BUCKET}/")):
            self._send_file(path)
        else:
            self._begin(200 if url.path == f"/{BUCKET}" else 404, {}, 0)

    do_HEAD = do_GET

    def _begin(self, status: int, headers: dict[str, str], size: int) -> None:
        self.server.sizes.append(size if self.command == "GET" else 0)
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(size)}.items():
            self.send_header(name, value)
        self.end_headers()

    def _forward(self, port: int) -> None:
        self._backend = self._backend or http.client.HTTPConnection("127.0.0.1", port)
        self._backend.request(self.command, self.path, headers=dict(self.headers))
        reply = self._backend.getresponse()
        body = reply.read()
        own = ("connection", "content-length", "transfer-encoding")
        headers = {k: v for k, v in reply.getheaders() if k.lower() not in own}
        self._begin(reply.status, headers, int(reply.getheader("Content-Length", len(body))))
        self.wfile.write(body)

    def _list(self, prefix: str) -> None:
        entries = [
            f"<Contents><Key>{key}</Key><Size>{path.stat().st_size}</Size>"
            f"<ETag>{_etag(path)}</ETag><LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
            for key, path in self.server.files.items()
            if key.startswith(prefix)
        ]
        body = f"<ListBucketResult><KeyCount>{len(entries)}</KeyCount>{''.join(entries)}"
        body += "<IsTruncated>false</IsTruncated></ListBucketResult>"
        self._begin(200, {}, len(body))
        self.wfile.write(body.encode())

    def _send_file(self, path: Path) -> None:
        size = path.stat().st_size
        headers = {"ETag": _etag(path), "Last-Modified": formatdate(1577836800, usegmt=True)}
        first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
        part = slice(int(first), int(last or size) + 1) if first else slice(-int(last), None)
        begin, end, _ = part.indices(size)
        if "Range" in self.headers:
            headers["Content-Range"] = f"bytes {begin}-{end - 1}/{size}"
        self._begin(206 if "Range" in self.headers else 200, headers, end - begin)
        if self.command == "GET":
            with path.open("rb") as file:
                self.connection.sendfile(file, begin, end - begin)


def _serve(paths: list[Path], backend: str | None, control: Connection) -> None:
    server = _Server(("127.0.0.1", 0), _Handler)
    server.files = {path.name: path for path in paths}
    server.sizes = []
    with BACKENDS[backend]() if backend else contextlib.nullcontext() as server.backend_port:
        if server.backend_port is not None:
            upload(server.backend_port, server.files)
        Thread(target=server.serve_forever, daemon=True).start()
        control.send(server.server_port)
        with contextlib.suppress(EOFError):
            while True:
                server.delay = control.recv()
                sizes, server.sizes = server.sizes, []
                control.send(sizes)


class S3Server:
    """Serves the files at the top of `url`, from a process of its own."""

    url = f"s3://{BUCKET}"

    def __init__(self, paths: list[Path], backend: str | None = None) -> None:
        context = multiprocessing.get_context("spawn")
        self._control, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(paths, backend, theirs), daemon=True)
        self._process.start()
        theirs.close()
        endpoint = f"http://127.0.0.1:{self._control.recv()}"
        self.options = {"endpoint_url": endpoint, **KEYS}

    def __enter__(self) -> "S3Server":
        return self

    def __exit__(self, *exception: Any) -> None:
        self._control.close()
        self._process.join()

    def restart_count(self, delay: float = 0) -> list[int]:
        """Sets the delay in seconds, and gives the sizes of the replies since the last call."""
        self._control.send(delay)
        sizes: list[int] = self._control.recv()
        return sizes

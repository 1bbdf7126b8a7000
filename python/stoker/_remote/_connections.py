"""The clients of a dataset's stores, made safe for many threads and for forks."""

import contextlib
import os
import select
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from stoker._remote._client import Client, FtpClient
from stoker._remote._gcs import GcsClient
from stoker._remote._hub import HubClient
from stoker._remote._s3 import S3Client
from stoker._remote._web import WebClient

S3 = ("s3", "s3a")
GCS = ("gs", "gcs")
WEB = ("http", "https")
_CLIENTS: dict[str, type[Client]] = {
    **dict.fromkeys(S3, S3Client),
    **dict.fromkeys(GCS, GcsClient),
    **dict.fromkeys(WEB, WebClient),
    "hf": HubClient,
    "ftp": FtpClient,
}

_loops: "weakref.WeakSet[Any]" = weakref.WeakSet()


def _leave_the_parents_loops() -> None:
    """A child that closed inherited connections would take them out of its parent's epoll too."""
    for loop in _loops:
        if selector := getattr(loop, "_selector", None):
            with select.epoll() as own, contextlib.suppress(AttributeError, ValueError):
                os.dup2(own.fileno(), selector.fileno(), inheritable=False)
    # Older releases of fsspec would wait for ever for the thread of the parent's loop.
    if reset := getattr(sys.modules.get("fsspec.asyn"), "reset_lock", None):
        reset()


os.register_at_fork(after_in_child=_leave_the_parents_loops)


class Connections:
    """The clients of one dataset: one for each server, in each process."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = dict(options)
        self._processes: dict[int, tuple[threading.Lock, dict[str, Client]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.options,)

    @contextlib.contextmanager
    def using(self, url: str) -> Iterator[Client]:
        lock, clients = self._processes.setdefault(os.getpid(), (threading.Lock(), {}))
        server = "/".join(url.split("/")[:3])
        with lock:
            if server not in clients:
                clients[server] = self._open(url)
        with contextlib.nullcontext() if clients[server].is_thread_safe else lock:
            yield clients[server]

    def _open(self, url: str) -> Client:
        is_bucket = url.startswith("hf://buckets/")
        kind = Client if is_bucket else _CLIENTS.get(url.partition("://")[0], Client)
        # A listing that fsspec kept from earlier could be out of date.
        fresh = {"skip_instance_cache": True, "use_listings_cache": False}
        client = kind(url, {**self.options, **fresh})
        if loop := getattr(client.system, "loop", None):
            _loops.add(loop)
        return client

"""fsspec's file systems, made safe for many threads and for forks."""

import contextlib
import inspect
import os
import select
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

S3 = ("s3", "s3a")
GCS = ("gs", "gcs")
WEB = ("http", "https")
_THREAD_SAFE = ("memory", "hf", "hdfs", "local")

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
    """The file systems of one dataset: one for each server, in each process."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = dict(options)
        self._processes: dict[int, tuple[threading.Lock, dict[str, Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.options,)

    @contextlib.contextmanager
    def using(self, scheme: str, url: str) -> Iterator[Any]:
        lock, systems = self._processes.setdefault(os.getpid(), (threading.Lock(), {}))
        server = "/".join(url.split("/")[:3])
        with lock:
            if server not in systems:
                systems[server] = self._open(scheme, url)
                if loop := getattr(systems[server], "loop", None):
                    _loops.add(loop)
        # Others may have one position or connection, where two calls would mix their bytes.
        is_safe = systems[server].async_impl or scheme in _THREAD_SAFE
        with contextlib.nullcontext() if is_safe else lock:
            yield systems[server]

    def _open(self, scheme: str, url: str) -> Any:
        import fsspec

        options = {"skip_instance_cache": True, "use_listings_cache": False, **self.options}
        if scheme in WEB and "timeout" not in (options.get("client_kwargs") or {}):
            from aiohttp import ClientTimeout

            # aiohttp would wait five minutes for a stalled reply.
            options.setdefault("timeout", ClientTimeout(sock_connect=30, sock_read=30))
        # The core tries again, so the layers below it need not.
        if scheme in S3:
            own = {"max_pool_connections": 64, "retries": {"total_max_attempts": 1}}
            options["config_kwargs"] = {**own, **(options.get("config_kwargs") or {})}
            system = fsspec.filesystem(scheme, **options)
            system.retries = 1
            system.connect()
            return system
        system = fsspec.core.url_to_fs(url, **options)[0]
        if scheme in GCS:
            # No option turns off its decorator, which would make each try last half a minute.
            system._request = inspect.unwrap(type(system)._request).__get__(system)
        if scheme == "hf":
            system.resolve_path(url)  # Once, and not by each of the first requests.
        return system

"""What the core asks of a source that is a URL."""

import errno
import re
from typing import Any

from stoker._remote._connections import GCS, S3, WEB, Connections
from stoker._remote._failures import classify, without_credentials
from stoker._remote._reads import Read, fetch, version_of

Entry = tuple[str, bool, int, str]

_URL = re.compile(r"([a-zA-Z][\w+.-]*)://(?:([^/]*)@)?(.*)", re.DOTALL)


def is_url(source: str) -> bool:
    if re.match(r"(https?|s3a?|gs|gcs|hf):/[^/]", source, re.IGNORECASE):
        raise ValueError("a URL has lost a slash, as it does in a Path: pass it as a string")
    if re.match(r"(?!https?://).*::[\w+.-]+://", source, re.IGNORECASE):
        raise ValueError("URLs cannot be chained with '::': pass one that names the files")
    return bool(_URL.match(source)) and not source.startswith("file://")


class Store:
    """One source's file system. The core knows its URLs only without their credentials."""

    def __init__(self, source: str, connections: Connections) -> None:
        match = _URL.match(source)
        assert match is not None
        self._scheme, self._user, path = match[1].lower(), match[2] or "", match[3]
        is_cut_login = re.match(r"[^/:\[]*:(?!\d*/).*@", path)
        if is_cut_login or (self._user and self._scheme in (*S3, *GCS)):
            raise ValueError(
                f"this {self._scheme}:// URL cannot hold its login: pass storage_options"
            )
        self._query = ""
        if self._scheme in WEB:
            path, _, self._query = path.partition("?")
        elif self._scheme in ("hf", "abfs", "abfss", "az", "oci") and self._user:
            self._user, path = "", f"{self._user}@{path}"  # A revision or container, not a login.
        self.url = f"{self._scheme}://{path}"
        self._connections = connections
        self._check_installed()

    def __repr__(self) -> str:
        return f"Store({self.url!r})"

    def _check_installed(self) -> None:
        try:
            import fsspec
        except ImportError:
            raise ImportError(f"{self.url}: remote files need: pip install fsspec") from None
        try:
            fsspec.get_filesystem_class(self._scheme)
        except (ImportError, ValueError) as error:
            raise type(error)(f"{self.url}: {error}") from None

    def _whole(self, url: str) -> str:
        login = f"{self._user}@" if self._user else ""
        return url.replace("://", f"://{login}", 1) + (f"?{self._query}" if self._query else "")

    def answer(self, question: str, url: str, *arguments: Any) -> tuple[int, Any]:
        """Returns zero and the answer, or an `errno` code and a message."""
        try:
            with self._connections.using(self._scheme, self._whole(url)) as system:
                return 0, getattr(self, f"_{question}")(system, url, *arguments)
        except Exception as error:
            code, cause = classify(error)
            if code == errno.ENOENT and question != "read":
                return 0, None if question == "describe" else []
            if code == errno.ESTALE:
                return code, f"{url}: the file has changed since the dataset was opened"
            if code == errno.ENOENT:
                return code, f"{url}: the file is no longer there"
            in_url = re.split("[:&=]", f"{self._user}:{self._query}")
            detail = without_credentials(
                f"{type(cause).__name__}: {cause}", self._connections.options, in_url
            )
            return code, f"{url}: {'access is denied: ' * (code == errno.EACCES)}{detail}"

    def _describe(self, system: Any, url: str) -> Entry:
        info = system.info(self._whole(url))
        if info["type"] != "directory" and info.get("size") is None:
            raise ValueError("the server does not give the file's size")
        return url, info["type"] == "directory", info.get("size") or 0, version_of(info)

    def _list(self, system: Any, url: str, is_recursive: bool) -> list[Entry]:
        if self._scheme in WEB:
            raise ValueError("a web server cannot be listed: name each file, or use {00..15}")
        folder = system._strip_protocol(self._whole(url)).rstrip("/")
        if is_recursive:
            found = system.find(folder, detail=True).values()
        else:
            found = system.ls(folder, detail=True)
        return [
            (
                url + name[len(folder) :],
                info["type"] == "directory",
                info.get("size") or 0,
                version_of(info),
            )
            for info in found
            # Consoles make an empty object, named with a final slash, for each folder.
            if (name := info["name"].rstrip("/")).startswith(f"{folder}/")
            and (info["type"] == "directory" or name == info["name"])
            and not (is_recursive and info["type"] == "directory")
        ]

    def _read(self, system: Any, url: str, version: str, size: int, start: int, end: int) -> bytes:
        return fetch(self._scheme, system, Read(self._whole(url), version, size, start, end))

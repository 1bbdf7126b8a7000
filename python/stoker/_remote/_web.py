"""`http://` and `https://`."""

from collections.abc import Mapping
from typing import Any

from stoker._remote import _http
from stoker._remote._client import Client, Info, Page, Read, version_of
from stoker._remote._failures import retry_after


class WebClient(Client):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        from aiohttp import ClientTimeout

        # A query may hold "::", which fsspec would take for a chain of URLs.
        super().__init__(url.partition("//")[0] + "//", options)
        session_options = self.system.client_kwargs
        proxy = {
            key: session_options[key] for key in ("proxy", "proxy_auth") if key in session_options
        }
        self._options = {**proxy, **self.system.kwargs}
        if "timeout" not in session_options:
            # aiohttp would wait five minutes for a stalled reply.
            self._options.setdefault("timeout", ClientTimeout(sock_connect=30, sock_read=30))

    def describe(self, url: str) -> Info:
        # A signature may cover GET alone, and some servers give every HEAD a length of 0.
        try:
            if (info := self._describe("HEAD", url))["size"]:
                return info
        except Exception as error:
            if retry_after(error):
                raise
        return self._describe("GET", url)

    def _describe(self, method: str, url: str) -> Info:
        from fsspec.asyn import sync

        async def ask() -> Info:
            session, headers = await self.system.set_session(), {"Accept-Encoding": "identity"}
            async with _http.request(session, method, url, headers, self._options) as reply:
                is_plain = reply.headers.get("Content-Encoding", "") in ("", "identity")
                marks = {name: reply.headers.get(name) for name in ("ETag", "Last-Modified")}
                return {"type": "file", "size": reply.content_length if is_plain else None, **marks}

        return dict(sync(self.system.loop, ask))

    def list(self, url: str, is_recursive: bool, token: str) -> Page:
        raise ValueError("a web server cannot be listed: name each file, or use {00..15}")

    def read(self, read: Read) -> bytes:
        from fsspec.asyn import sync

        async def get() -> Any:
            session = await self.system.set_session()
            async with _http.request(
                session, "GET", read.url, read.headers, self._options
            ) as reply:
                read.expect_range(reply.status, reply.headers)
                read.expect_version(
                    version_of(reply.headers), reply.headers.get("Last-Modified", "")
                )
                return await reply.read()

        return bytes(sync(self.system.loop, get))

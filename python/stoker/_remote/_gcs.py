"""`gs://`, through the JSON API with the credentials and session of gcsfs.

The requests of gcsfs itself would each be retried for half a minute, and their errors drop the
reply's headers.
"""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from stoker._remote import _http
from stoker._remote._client import Client, Info, Page, Read
from stoker._remote._failures import ListingError, StatusError
from stoker._remote._s3 import bucket_and_key


def _file(item: Info, name: str) -> Info:
    return {**item, "name": name, "type": "file", "size": int(item["size"])}


class GcsClient(Client):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        super().__init__(url.partition("//")[0] + "//", options)

    def describe(self, url: str) -> Info:
        bucket, key, generation = self.system.split_path(url)
        if key:
            try:
                address = f"{self.system.base}b/{bucket}/o/{quote(key, safe='')}"
                return _file(json.loads(self._get(address, generation=generation)), key)
            except StatusError as error:
                if error.status != 404:
                    raise
        if not any(self._list(url, maxResults=1)):
            raise FileNotFoundError(url)
        return {"type": "directory"}

    def list(self, url: str, is_recursive: bool, token: str) -> Page:
        return self._list(url, delimiter=None if is_recursive else "/", pageToken=token or None)

    def _list(self, url: str, **query: Any) -> Page:
        bucket, prefix = bucket_and_key(f"{url}/")
        address = f"{self.system.base}b/{bucket}/o"
        reply = json.loads(self._get(address, prefix=prefix or None, **query))
        if reply.get("kind") != "storage#objects":
            raise ListingError("the reply is not a listing")
        found = [_file(item, item["name"][len(prefix) :]) for item in reply.get("items", [])]
        found += [
            {"name": name[len(prefix) :], "type": "directory"} for name in reply.get("prefixes", [])
        ]
        return found, reply.get("nextPageToken") or ""

    def read(self, read: Read) -> bytes:
        return self._get(self.system.url(read.url), read, ifGenerationMatch=read.version or None)

    def _get(self, address: str, read: Read | None = None, **query: Any) -> bytes:
        from fsspec.asyn import sync

        system = self.system
        # This may refresh the token, which would block all requests if done on the event loop.
        options = {"headers": system._get_headers(None), "params": system._get_params(query)}
        options["timeout"] = system.requests_timeout

        async def get() -> Any:
            session, headers = await system._set_session(), read.headers if read else {}
            async with _http.request(session, "GET", address, headers, options) as reply:
                if read:
                    read.expect_version(reply.headers.get("X-Goog-Generation", read.version))
                    read.expect_range(reply.status, reply.headers)
                return await reply.read()

        return bytes(sync(system.loop, get))

"""`hf://`, through the Hub's HTTP API with the credentials and session of huggingface_hub.

The library's file system would read 5 MiB ahead, and its listings sleep between their own retries,
on threads that exit waits for.
"""

import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from stoker._remote._client import Client, Info, Page, Read, version_of
from stoker._remote._failures import ListingError
from stoker._remote._http import MOST_REDIRECTS, origin_of

_LISTING_TIMEOUT = 60


def _info(entry: Info, prefix: str) -> Info:
    return {
        "name": entry["path"][len(prefix) :],
        "type": entry["type"],
        "size": entry.get("size"),
        "blob_id": entry["oid"],
        "lfs": entry.get("lfs") and {"sha256": entry["lfs"]["oid"]},
    }


class HubClient(Client):
    """For repositories. The Hub's buckets are read as any other store is."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self.system.resolve_path(url)  # Once, and not by each of the first requests.
        self._lock = threading.Lock()
        self._pages: dict[tuple[str, str], Page] = {}

    def describe(self, url: str) -> Info:
        """One listing serves all the files of a folder, since requests are rationed."""
        if not self.system.resolve_path(url).path_in_repo:
            return {"type": "directory"}
        (folder, _, name), token = url.rpartition("/"), ""
        while True:
            with self._lock:
                if (folder, token) not in self._pages:
                    self._pages[folder, token] = self.list(folder, False, token)
                found, token = self._pages[folder, token]
            if info := next((info for info in found if info["name"] == name), None):
                return info
            if not token:
                raise FileNotFoundError(url)

    def list(self, url: str, is_recursive: bool, token: str) -> Page:
        place = self.system.resolve_path(url)
        path = place.path_in_repo
        address = (
            f"{self.system.endpoint}/api/{place.repo_type}s/{place.repo_id}/tree/"
            f"{quote(place.revision, safe='')}{'/' * bool(path)}{quote(path, safe='')}"
            f"?recursive={str(is_recursive).lower()}&expand=false"
        )
        reply = self._get(token or address, {}, _LISTING_TIMEOUT)[-1]
        if not isinstance(entries := reply.json(), list):
            raise ListingError("the reply is not a listing")
        prefix = f"{path}/".lstrip("/")
        return [
            _info(entry, prefix)
            for entry in entries
            if entry["path"].startswith(prefix) and not (is_recursive and entry["type"] != "file")
        ], reply.links.get("next", {}).get("url", "")

    def read(self, read: Read) -> bytes:
        from huggingface_hub import constants, hf_hub_url

        place = self.system.resolve_path(read.url)
        where = {"repo_type": place.repo_type, "revision": place.revision}
        address = hf_hub_url(
            place.repo_id, place.path_in_repo, endpoint=self.system.endpoint, **where
        )
        hops = self._get(address, read.headers, constants.HF_HUB_DOWNLOAD_TIMEOUT)
        tags = [hop.headers.get(name, "") for hop in hops for name in ("X-Linked-Etag", "ETag")]
        if read.version not in (tag.removeprefix("W/").strip('"') for tag in tags):
            info = self.system.info(read.url, refresh=True, expand_info=True)
            if read.version != info.get(
                "blob_id"
            ):  # Metadata of version 1 has that for every file.
                read.expect_version(version_of(info))
        read.expect_range(hops[-1].status_code, hops[-1].headers)
        return bytes(hops[-1].content)

    def _get(self, address: str, headers: Mapping[str, str], timeout: float) -> tuple[Any, ...]:
        """The replies, redirects first. Another origin than the endpoint gets only `headers`."""
        from huggingface_hub import utils

        session, hops = utils.get_session(), []
        all_headers = {**utils.build_hf_headers(token=self.system.token), **headers}
        for _ in range(1 + MOST_REDIRECTS):
            request = session.build_request("GET", address, headers=all_headers, timeout=timeout)
            is_home = origin_of(address) == origin_of(self.system.endpoint)
            if not is_home:
                request = type(request)(
                    "GET", address, headers=headers, extensions=request.extensions
                )
            auth = {} if is_home else {"auth": None}
            hops.append(reply := session.send(request, follow_redirects=False, **auth))
            if reply.next_request is None:
                utils.hf_raise_for_status(reply)
                return tuple(hops)
            address = str(reply.next_request.url)
        raise ValueError("the server redirects too many times")

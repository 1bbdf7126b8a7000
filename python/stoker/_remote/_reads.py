"""Ranged reads that find out, from the reply itself, whether the object is still the same."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from stoker._remote._connections import GCS, S3, WEB
from stoker._remote._failures import ChangedError

# What stores call the mark of an object's version, the most exact first.
_VERSIONS = ("ETag", "generation", "etag", "blob_id", "mtime", "modify", "Last-Modified", "created")


def version_of(info: Mapping[str, Any]) -> str:
    if large_file := info.get("lfs"):  # The Hub's replies give this, and not the pointer's id.
        return str(large_file["sha256"])
    mark = next((info[name] for name in _VERSIONS if info.get(name)), "")
    # Some stores give a time as a number in listings, and as a date elsewhere.
    return str(mark.timestamp() if isinstance(mark, datetime) else mark)


@dataclass(frozen=True)
class Read:
    """Bytes `start` to `end` of the object that had this version and size."""

    url: str
    version: str
    size: int
    start: int
    end: int

    @property
    def range(self) -> str:
        return f"bytes={self.start}-{self.end - 1}"

    def expect(self, *versions: str) -> None:
        """A reply may tell more than the listing did, so one match among its marks is enough."""
        if self.version and self.version.strip('"') not in (mark.strip('"') for mark in versions):
            raise ChangedError


def _from_web(system: Any, read: Read) -> bytes:
    from fsspec.asyn import sync

    async def get() -> Any:
        own = {"Range": read.range, "Accept-Encoding": "identity"}
        options = {**system.kwargs, "headers": {**system.kwargs.get("headers", {}), **own}}
        session = await system.set_session()
        async with session.get(system.encode_url(read.url), **options) as reply:
            reply.raise_for_status()
            if reply.status != 206 and read.end - read.start < read.size:
                raise ValueError("the server ignores ranges, and sends the whole file")
            sent, _, total = reply.headers.get("Content-Range", "*").rpartition("/")
            if total not in ("*", str(read.size)):
                raise ChangedError
            read.expect(version_of(reply.headers), reply.headers.get("Last-Modified", ""))
            if (first := re.search(r"\d+", sent)) and int(first[0]) != read.start:
                raise ValueError("the server sent another range than was asked for")
            return await reply.read()

    return bytes(sync(system.loop, get))


def _from_s3(system: Any, read: Read) -> bytes:
    from fsspec.asyn import sync

    async def get() -> Any:
        bucket, _, key = read.url.partition("://")[2].partition("/")
        condition = {"IfMatch": read.version} if read.version else {}
        reply = await system._call_s3(
            "get_object", Bucket=bucket, Key=key, Range=read.range, **condition, **system.req_kw
        )
        try:
            data = await reply["Body"].read()
        finally:
            reply["Body"].close()
        read.expect(reply.get("ETag", read.version))
        return data

    return bytes(sync(system.loop, get))


def _from_gcs(system: Any, read: Read) -> bytes:
    try:
        headers, data = system.call(
            "GET",
            system.url(read.url),
            headers={"Range": read.range},
            ifGenerationMatch=read.version or None,
        )
    except FileExistsError:  # As gcsfs tells of a failed condition.
        raise ChangedError from None
    read.expect(headers.get("X-Goog-Generation", read.version))
    return bytes(data)


def _from_hub(system: Any, read: Read) -> bytes:
    """Its file system would read 5 MiB ahead, and know the version only by listing the folder."""
    from huggingface_hub import constants, hf_hub_url, utils

    place = system.resolve_path(read.url)
    if not hasattr(place, "repo_id"):  # One of its buckets.
        return _from_any(system, read)
    where = {"repo_type": place.repo_type, "revision": place.revision}
    address = hf_hub_url(place.repo_id, place.path_in_repo, endpoint=system.endpoint, **where)
    own = {"Range": read.range, "Accept-Encoding": "identity"}
    # A rate limit lasts for longer than the core tries, and the reply says how long.
    reply = utils.http_backoff(
        "GET",
        address,
        headers={**utils.build_hf_headers(token=system.token), **own},
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        max_retries=1,
        retry_on_status_codes=429,
        retry_on_exceptions=(),
    )
    utils.hf_raise_for_status(reply)
    hops = (*reply.history, reply)
    tags = [hop.headers.get(name, "") for hop in hops for name in ("X-Linked-Etag", "ETag")]
    if read.version not in (tag.removeprefix("W/").strip('"') for tag in tags):
        info = system.info(read.url, refresh=True, expand_info=True)
        if read.version != info.get("blob_id"):  # Metadata of version 1 has that for every file.
            read.expect(version_of(info))
    return bytes(reply.content)


def _from_any(system: Any, read: Read) -> bytes:
    try:
        return bytes(system.cat_file(read.url, read.start, read.end))
    finally:
        # The reply does not say what version it is of.
        system.invalidate_cache(read.url)
        info = system.info(read.url)
        if info.get("size") != read.size:
            raise ChangedError
        read.expect(version_of(info))


_READERS = {
    **dict.fromkeys(S3, _from_s3),
    **dict.fromkeys(WEB, _from_web),
    **dict.fromkeys(GCS, _from_gcs),
    "hf": _from_hub,
}


def fetch(scheme: str, system: Any, read: Read) -> bytes:
    data = _READERS.get(scheme, _from_any)(system, read)
    if len(data) > read.end - read.start:
        raise ValueError("the server ignores ranges, and sent the whole file")
    return data

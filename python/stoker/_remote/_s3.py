"""`s3://`, through s3fs."""

from collections.abc import Mapping
from typing import Any

from stoker._remote._client import Client, Info, Page, Read
from stoker._remote._failures import ListingError


def bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url.partition("://")[2].partition("/")
    return bucket, key


class S3Client(Client):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        own = {"max_pool_connections": 64, "retries": {"total_max_attempts": 1}}
        config = {**own, **(options.get("config_kwargs") or {})}
        super().__init__(url.partition("//")[0] + "//", {**options, "config_kwargs": config})
        self.system.retries = 1
        self.system.connect()

    def list(self, url: str, is_recursive: bool, token: str) -> Page:
        bucket, prefix = bucket_and_key(f"{url}/")
        reply = self.system.call_s3(
            "list_objects_v2",
            Bucket=bucket,
            Prefix=prefix,
            Delimiter="" if is_recursive else "/",
            **({"ContinuationToken": token} if token else {}),
            **self.system.req_kw,
        )
        # botocore makes an empty listing of any other document.
        token = reply.get("NextContinuationToken", "")
        if reply.get("IsTruncated") is not False and not token:
            raise ListingError("the reply is not a whole listing")
        found: list[Info] = [
            {**item, "name": item["Key"][len(prefix) :], "type": "file", "size": item["Size"]}
            for item in reply.get("Contents", [])
        ]
        found += [
            {"name": item["Prefix"][len(prefix) :], "type": "directory"}
            for item in reply.get("CommonPrefixes", [])
        ]
        return found, token if reply.get("IsTruncated", True) else ""

    def read(self, read: Read) -> bytes:
        from fsspec.asyn import sync

        async def get() -> Any:
            bucket, key = bucket_and_key(read.url)
            reply = await self.system._call_s3(
                "get_object",
                Bucket=bucket,
                Key=key,
                Range=read.headers["Range"],
                **({"IfMatch": read.version} if read.version else {}),
                **self.system.req_kw,
            )
            try:
                metadata = reply["ResponseMetadata"]
                read.expect_version(reply.get("ETag", read.version))
                read.expect_range(metadata["HTTPStatusCode"], metadata["HTTPHeaders"])
                return await reply["Body"].read()
            finally:
                reply["Body"].close()

        return bytes(sync(self.system.loop, get))

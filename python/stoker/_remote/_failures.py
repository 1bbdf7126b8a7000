"""What a store's exceptions mean, and how they are told without credentials."""

import errno
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

_PUBLIC_OPTIONS = re.compile("endpoint|region|project|addressing|signature_v|account_name")
# S3 gives these passing troubles a status of 400.
_PASSING = re.compile("RequestTimeout|Throttl|SlowDown|PriorRequestNotComplete")
_STATUSES = {
    401: errno.EACCES,
    403: errno.EACCES,
    404: errno.ENOENT,
    408: errno.EIO,
    412: errno.ESTALE,
    416: errno.ESTALE,
    429: errno.EIO,
}


class ChangedError(Exception):
    pass


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    statuses = [getattr(error, "status", None), getattr(response, "status_code", None)]
    if type(error).__module__.startswith("gcsfs"):
        statuses.append(getattr(error, "code", None))
    if type(error) is OSError and str(error).startswith("Forbidden"):  # Also from gcsfs.
        return 403
    if isinstance(response, Mapping):
        if _PASSING.search(str(response.get("Error", {}).get("Code"))):
            return 503
        statuses.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    return next((status for status in statuses if isinstance(status, int)), None)


def classify(error: BaseException) -> tuple[int, BaseException]:
    """The `errno` code, and the part of the error to show."""
    causes = list(_causes(error))
    for cause in causes:
        if status := _status(cause):
            if status == 400 and isinstance(error, PermissionError):
                return errno.EACCES, cause
            return _STATUSES.get(status, errno.EINVAL if status // 100 == 4 else errno.EIO), cause
    name = type(error).__name__
    if isinstance(error, ChangedError):
        return errno.ESTALE, error
    if isinstance(error, PermissionError) or "Credentials" in name:
        return errno.EACCES, error
    if isinstance(error, FileNotFoundError):
        # fsspec calls any failure to ask a web server a missing file.
        is_missing = len(causes) == 1 or isinstance(causes[1], KeyError)
        return (errno.ENOENT, error) if is_missing else classify(causes[1])
    is_mistake = isinstance(error, TypeError | ValueError | NotImplementedError | ImportError)
    return errno.EINVAL if is_mistake or "ParamValidation" in name else errno.EIO, error


def _secrets(options: Any) -> Iterator[str]:
    if isinstance(options, bytes):
        yield from _secrets(repr(options)[2:-1])
    elif isinstance(options, str):
        yield from (options, *options.split())
    elif isinstance(options, Mapping):
        for name, value in options.items():
            if not _PUBLIC_OPTIONS.search(str(name)):
                yield from _secrets(value)
    elif isinstance(options, list | tuple):
        for value in options:
            yield from _secrets(value)


def without_credentials(text: str, *holders: Any) -> str:
    """Takes out URLs' logins and queries, and any text that is among the `holders`."""
    # Whole secrets go first, since the patterns could cut one and leave the rest.
    for secret in sorted(set(_secrets(holders)), key=len, reverse=True):
        for form in {secret, quote(secret, safe=""), unquote(secret)}:
            text = text.replace(form, "***") if len(form) > 3 else text
    text = re.sub(r"\?\S+?(?=['\"),]*(?:\s|$))", "", text)
    return re.sub(r"(://)[^/\s]*@", r"\1", text)

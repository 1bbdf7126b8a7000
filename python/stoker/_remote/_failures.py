"""What a store's exceptions mean: whether to try again, and when."""

import errno
import json
import re
import time
from collections.abc import Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

# S3 and AWS's token service give these passing troubles a status of 400.
_PASSING = re.compile("RequestTimeout|Throttl|SlowDown|PriorRequestNotComplete|IDPCommunication")
_STATUSES = {
    401: errno.EACCES,
    403: errno.EACCES,
    404: errno.ENOENT,
    408: errno.EIO,
    412: errno.ESTALE,
    416: errno.ESTALE,
    429: errno.EIO,
    499: errno.EIO,
}
# The errors of google-auth and botocore, by name, since neither need be installed.
_NO_CREDENTIALS = re.compile("Credentials|SSO|NoAuthToken|ProfileNotFound|^Login|^Reauth")
_FAILED_REFRESH = re.compile("^(Refresh|OAuth|CredentialRetrieval|TokenRetrieval)Error$")
# Those libraries keep only the text of the reply to a refresh.
_REFUSAL = re.compile(
    r"invalid_|denied|unauthori[sz]ed|unauthenticated|forbidden|revoked|expired|disabled|deleted"
    r"|not_found|reauth|necessary fields|\b40[0134]\b",
    re.IGNORECASE,
)


class ChangedError(Exception):
    pass


class ListingError(Exception):
    pass


class StatusError(Exception):
    def __init__(self, status: int, reason: str, headers: Mapping[str, str]) -> None:
        super().__init__(f"{status} {reason}")
        self.status, self.headers = status, headers


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _reply(error: BaseException) -> tuple[int | None, Mapping[str, str]]:
    """The status and headers of the HTTP reply that an error is about."""
    response: Any = getattr(error, "response", None)
    if isinstance(response, Mapping):  # From botocore.
        metadata = response.get("ResponseMetadata", {})
        is_passing = _PASSING.search(str(response.get("Error", {}).get("Code")))
        return 503 if is_passing else metadata.get("HTTPStatusCode"), metadata.get(
            "HTTPHeaders", {}
        )
    for holder, name in ((error, "status"), (response, "status_code")):
        if isinstance(status := getattr(holder, name, None), int):
            return status, getattr(holder, "headers", None) or {}
    return None, {}


def classify(error: BaseException) -> tuple[int, BaseException]:
    """The `errno` code, and the part of the error to show. The core tries again after `EIO`."""
    causes = list(_causes(error))
    for cause in causes:
        name = type(cause).__name__
        if _NO_CREDENTIALS.search(name):
            return errno.EACCES, cause
        if _FAILED_REFRESH.search(name):
            is_refused = _REFUSAL.search(str(cause)) and not getattr(cause, "retryable", False)
            return errno.EACCES if is_refused else errno.EIO, cause
        if status := _reply(cause)[0]:
            if status == 400 and isinstance(error, PermissionError):
                return errno.EACCES, cause
            return _STATUSES.get(status, errno.EINVAL if status // 100 == 4 else errno.EIO), cause
    if isinstance(error, ChangedError):
        return errno.ESTALE, error
    if isinstance(error, PermissionError):
        return errno.EACCES, error
    if isinstance(error, FileNotFoundError):
        # Some file systems call any failure to ask a missing file.
        is_missing = len(causes) == 1 or isinstance(causes[1], KeyError | StopIteration)
        return (errno.ENOENT, error) if is_missing else classify(causes[1])
    if isinstance(error, json.JSONDecodeError):  # A reply was cut short, or is a proxy's.
        return errno.EIO, error
    is_mistake = isinstance(error, TypeError | ValueError | NotImplementedError | ImportError)
    is_mistake |= "ParamValidation" in type(error).__name__
    return errno.EINVAL if is_mistake else errno.EIO, error


def retry_after(error: BaseException) -> float:
    """The seconds that the server asks to be left alone for, or 0."""
    for cause in _causes(error):
        status, given = _reply(cause)
        headers = {name.lower(): value for name, value in given.items()}
        wait = headers.get("retry-after", "").strip()
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", wait):
            return float(wait)
        if (end := _time_of(wait)) is not None:
            # The server's own clock counts, since this machine's may differ.
            return max(end - (_time_of(headers.get("date", "")) or time.time()), 0)
        # The Hub gives the whole seconds that are left of its limit.
        if status == 429 and (left := re.search(r"\br=0;\s*t=(\d+)", headers.get("ratelimit", ""))):
            return float(left[1]) + 1
    return 0


def _time_of(date: str) -> float | None:
    try:
        parts = parsedate_tz(date)
        return None if parts is None else mktime_tz(parts)
    except (ValueError, OverflowError):
        return None

"""Remote files, through fsspec. The core decides what to read, when, and how often to try."""

from stoker._remote._store import (
    Stores,
    is_url,
    open_stores,
    share_out,
    with_secrets,
    without_secrets,
)

__all__ = ["Stores", "is_url", "open_stores", "share_out", "with_secrets", "without_secrets"]

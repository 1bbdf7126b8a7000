"""A loader's counters."""

from dataclasses import dataclass, fields

from stoker import _core


@dataclass(frozen=True)
class Stats:
    """Totals since a loader was made. On the CPU, all memory counts as `host_bytes`.

    Attributes:
        rows: Rows delivered, not counting padding rows.
        skipped: Rows replaced under `on_error="skip"`.
        device_bytes: Held by the loader now, not counting the batches that the caller holds.
        threads: Worker threads when it last ran.
        wait_seconds: The caller's time spent waiting for batches.
        read_seconds: Like the other stages, summed over threads. For Parquet on a GPU,
            `decode_seconds` and `gather_seconds` are instead the kernels' time, estimated from a
            sample of launches.
        images_on_gpu: With `images_on_host`, images by where they were decoded, those of batches
            made ahead included.
        pages_on_gpu: Parquet pages, and blocks of large ones, that the GPU was given whole.
    """

    rows: int
    batches: int
    skipped: int
    bytes_read: int
    bytes_delivered: int
    memory_limit: int
    host_memory_limit: int
    device_bytes: int
    peak_device_bytes: int
    host_bytes: int
    peak_host_bytes: int
    threads: int
    wait_seconds: float
    read_seconds: float
    decompress_seconds: float
    parse_seconds: float
    upload_seconds: float
    decode_seconds: float
    gather_seconds: float
    images_on_gpu: int = 0
    images_on_host: int = 0
    pages_on_gpu: int = 0


def from_native(stats: _core.Stats) -> Stats:
    return Stats(*(getattr(stats, field.name) for field in fields(Stats)))

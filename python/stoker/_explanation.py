"""What a loader plans to do, as data and as a report."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from stoker import _core
from stoker._text import printable, size_text, table_text

Place = Literal["host", "gpu", "both", "nowhere"]

ESTIMATE_CAVEAT = "That is an estimate: unusually large strings, lists or images need more."

_NAMES_SHOWN = 3
_WIDTH = 100


@dataclass(frozen=True)
class ColumnPath:
    """One way of reading a column. `"both"` means that it depends on the page or the image.

    Attributes:
        read_as: `"values"`, `"lengths"`, `"presence"`, `"ids"` or `"images"`.
        decompressed: `"nowhere"` if it is not compressed. A Parquet dictionary's own page is left
            out: a GPU takes most of those that belong to single numbers or ids.
        held: Where its rows wait to be taken into batches; `"nowhere"` if they are read singly.
        pages_on_gpu: Whether it adds to `Stats.pages_on_gpu`.
        note: Why the host does what a GPU might, or `""`.
    """

    name: str
    read_as: str
    decompressed: Place
    decoded: Place
    held: Place
    pages_on_gpu: bool
    note: str


@dataclass(frozen=True)
class MemoryUse:
    """The most that one part of a loader takes. On the CPU, it all counts as `host_bytes`."""

    name: str
    device_bytes: int
    host_bytes: int


@dataclass(frozen=True, repr=False)
class Explanation:
    """A loader's plan, which prints as a report.

    It goes by metadata, by a sample of page headers and images, and by what has been read so far.

    Attributes:
        device: `"cpu"` or `"cuda"`.
        columns: A column that features read in several ways has an entry for each.
        least_memory: The smallest `memory` that holds what is known of the data.
        least_memory_is_estimate: Whether there are strings, lists or images, whose rows may be far
            larger than their mean, and then need more.
        shuffle_rows: The rows in a window, which are mixed uniformly. Like the next two, it is 0
            without shuffling.
        read_streams: The positions in the data from which a window is filled.
        stretches: The stretches of consecutive rows in an epoch's first window.
        uniform_memory: If the shuffle is partial, the `memory` with which the default one would be
            complete. Otherwise 0.
        passes: About how many times an epoch reads the data, at the most.
        keeps_rows: Whether the decoded rows stay in memory, so that later epochs read nothing.
        advice: What would make it faster.
    """

    __module__ = "stoker"

    device: str
    columns: tuple[ColumnPath, ...]
    memory: tuple[MemoryUse, ...]
    memory_limit: int
    host_memory_limit: int
    least_memory: int
    least_memory_is_estimate: bool
    threads: int
    batches_ahead: int
    rows: int
    shuffle_rows: int
    read_streams: int
    stretches: int
    uniform_memory: int
    passes: float
    keeps_rows: bool
    advice: tuple[str, ...]

    @property
    def device_bytes(self) -> int:
        return sum(part.device_bytes for part in self.memory)

    @property
    def host_bytes(self) -> int:
        return sum(part.host_bytes for part in self.memory)

    def __repr__(self) -> str:
        sections = {
            "Columns": _columns_text(self.columns),
            "Memory": _memory_text(self),
            "Order": _paragraph(_order_text(self)),
            "What would make it faster": "\n".join(
                _paragraph(line, "- ") for line in self.advice or ["Nothing was found."]
            ),
        }
        return "\n\n".join(f"{title}\n{textwrap.indent(t, '  ')}" for title, t in sections.items())


def _counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def _paragraph(text: str, mark: str = "") -> str:
    lines = textwrap.wrap(
        printable(text), _WIDTH - 2 - len(mark), break_long_words=False, break_on_hyphens=False
    )
    return mark + f"\n{' ' * len(mark)}".join(lines)


def _columns_text(columns: Sequence[ColumnPath]) -> str:
    groups: dict[ColumnPath, list[str]] = defaultdict(list)
    for column in columns:
        groups[replace(column, name="", pages_on_gpu=False)].append(column.name)
    if not groups:
        return "None is read."
    notes = list(dict.fromkeys(path.note for path in groups if path.note))
    rows = [["", "read as", "decompressed", "decoded", "held", ""]]
    for path, names in groups.items():
        count = len(names) if len(names) <= _NAMES_SHOWN + 1 else _NAMES_SHOWN
        shown = ", ".join(map(_core.quote, names[:count]))
        if len(names) > count:
            shown += f" and {len(names) - count:,} more"
        places = [path.decompressed, path.decoded, path.held]
        mark = f"({notes.index(path.note) + 1})" if path.note else ""
        rows.append([shown, path.read_as, *("-" if p == "nowhere" else p for p in places), mark])
    footnotes = [f"({n}) {note[0].upper()}{note[1:]}." for n, note in enumerate(notes, 1)]
    return "\n".join([table_text(rows), *footnotes])


def _memory_text(plan: Explanation) -> str:
    on_cpu = plan.device == "cpu"
    host_limit = (
        min(plan.memory_limit, plan.host_memory_limit) if on_cpu else plan.host_memory_limit
    )
    parts = [
        *plan.memory,
        MemoryUse("in all, at most", plan.device_bytes, plan.host_bytes),
        MemoryUse("limit", plan.memory_limit, host_limit),
    ]
    rows = [["", "gpu", "host"]]
    for part in parts:
        sizes = (part.device_bytes, part.host_bytes)
        rows.append([part.name, *(size_text(size) if size else "-" for size in sizes)])
    table = table_text([[name, host] for name, _, host in rows] if on_cpu else rows)
    summary = (
        f"It runs {_counted(plan.threads, 'thread')}, and makes up to {plan.batches_ahead:,} "
        f"batches ahead. {_least_memory_text(plan)}"
    )
    if plan.keeps_rows:
        summary += (
            f" The rows stay {'in memory' if on_cpu else 'on the GPU'} between epochs, until the "
            "loader is idle, so only the first epoch reads them."
        )
    return f"{table}\n{_paragraph(summary)}"


def _least_memory_text(plan: Explanation) -> str:
    mebibytes = -(-plan.least_memory // 2**20)
    is_within = mebibytes * 2**20 <= plan.memory_limit
    budget = f'memory="{mebibytes}MiB"' if is_within else "about the one that it has"
    caveat = f" {ESTIMATE_CAVEAT}" if plan.least_memory_is_estimate else ""
    return f"The smallest budget is {budget}.{caveat}"


def _order_text(plan: Explanation) -> str:
    if not plan.shuffle_rows:
        return f"The {plan.rows:,} rows are not shuffled, so they come in the dataset's order."
    if plan.shuffle_rows >= plan.rows:
        return f"The shuffle is complete: each epoch permutes all {plan.rows:,} rows."
    budget = f'memory="{plan.uniform_memory >> 20}MiB"' if plan.uniform_memory else "the defaults"
    return (
        f"The shuffle is partial. It mixes {plan.shuffle_rows:,} of the {plan.rows:,} rows at a "
        f"time, from {_counted(plan.read_streams, 'read stream')}, so a batch draws on about "
        f"{_counted(plan.stretches, 'stretch', 'es')} of consecutive rows. If the data is sorted, "
        "say by label or time, a batch sees only that many parts of it. Raise memory= or "
        f'shuffle_rows= to mix more. It is complete with {budget}, or with shuffle="full".'
    )


def _column_path(column: _core.ColumnPath) -> ColumnPath:
    places: list[Any] = [each.name for each in (column.decompressed, column.decoded, column.held)]
    decompressed, decoded, held = places
    return ColumnPath(
        column.name, column.read_as, decompressed, decoded, held, column.pages_on_gpu, column.note
    )


def from_native(plan: _core.Explanation, device: str) -> Explanation:
    values: dict[str, Any] = {
        "device": device,
        "columns": tuple(map(_column_path, plan.columns)),
        "memory": tuple(MemoryUse(p.name, p.device_bytes, p.host_bytes) for p in plan.memory),
        "advice": tuple(plan.advice),
    }
    rest = {f.name: getattr(plan, f.name) for f in fields(Explanation) if f.name not in values}
    return Explanation(**values, **rest)

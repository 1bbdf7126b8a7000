"""Batches as DALI's readers give them: always full, and without end."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

import stoker
from stoker.compat.dali._readers import Reader

Batch = tuple[Any, ...]


class Stream:
    """It gives the same batch until `move_on` is called, which runs no Python code."""

    def __init__(self, loader: stoker.Loader, reader: Reader, join: Callable[[Any], Any]) -> None:
        self.loader = loader
        self._pads = reader.pads_last_batch
        self._join = join
        self._epoch = 0
        self._batches: Iterator[Batch] | None = None
        self._current: list[Batch] = []
        self.move_on = self._current.clear

    def start_next_epoch(self) -> None:
        if self._batches is not None:
            self.move_on()
            self.loader.set_epoch(self._epoch + 1)
            self._batches, self._epoch = None, self._epoch + 1

    def next_in_epoch(self) -> Batch | None:
        """It may be short."""
        if self._batches is None:
            self._batches = iter(self.loader)
        if not self._current:  # In one native call, so that no interrupt can lose the batch.
            self._current.extend(islice(self._batches, 1))
        return self._current[0] if self._current else None

    def filled(self, batch: Batch) -> Batch:
        """With copies of its last row under `pad_last_batch`, or else with the rows to come."""
        rows = len(batch[0])
        missing = self.loader.batch_size - rows
        if missing == 0:
            return batch
        if self._pads:
            spare, picks = batch, np.full(missing, rows - 1)
        else:
            spare = self.loader.peek()
            picks = np.arange(missing) % len(spare[0])
        return tuple(self._join([own, more[picks]]) for own, more in zip(batch, spare, strict=True))

    def next_full(self) -> Batch:
        batch = self.next_in_epoch()
        if batch is None:
            self.start_next_epoch()
            batch = self.next_in_epoch()
        if batch is None:
            raise stoker.Error("the shard has too few samples for one batch")
        return self.filled(batch)

"""Raises `KeyboardInterrupt` wherever a signal handler could."""

import itertools
import os
import sys

import stoker

PACKAGE = os.path.dirname(stoker.__file__)


def interrupt_after(events):
    """A trace function that counts the calls, lines and returns of Stoker's own code."""
    seen = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event != "exception" and next(seen) == events:
            raise KeyboardInterrupt
        return trace

    return trace


def despite_interrupts(batches, position=lambda: None):
    """Yields each batch after interrupting `next()` at every point on the way to it."""
    while True:
        before, tracer = position(), sys.gettrace()
        for events in itertools.count():
            sys.settrace(interrupt_after(events))
            try:
                batch = next(batches, None)
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(tracer)
            assert position() == before
        assert events > 1
        if batch is None:
            return
        yield batch

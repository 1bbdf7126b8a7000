"""What all iterators over a loader have in common.

An exception out of `next()` must not count a batch, and a signal handler can raise one between any
two steps of Python code. So every iterator has the native `_core.deliver` for its `__next__`. That
calls its `_prepare_batch`, which must give the same batch however often it is called or
interrupted, and then makes the calls that count the batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

#: A batch, followed by the calls that count it. None of those may run Python code.
Prepared = tuple[Any, ...]


def assignment(target: object, name: str, value: Any) -> Callable[[], None]:
    """A call for the end of a `Prepared`."""
    return partial(setattr, target, name, value)

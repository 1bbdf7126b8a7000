"""Tells the loaders when a framework may be capturing a CUDA graph, which CUDA itself does not.

A request for a batch usually records an event on all of the GPU's streams. That would invalidate a
capture on any thread, so while a `_core.CaptureScope` lives, requests wait in another way.
"""

from functools import cache, wraps
from typing import Any

from stoker import _core


@cache
def expect_at_any_time() -> _core.CaptureScope:
    """The cache keeps the scope for the rest of the process."""
    return _core.CaptureScope()


@cache
def follow_pytorch(graph_class: Any) -> None:
    """All of PyTorch's captures, `torch.compile`'s too, go through these two methods.

    Its own hooks, in the releases that have them, run only once a capture has begun.
    """
    begin, end = graph_class.capture_begin, graph_class.capture_end

    @wraps(begin)
    def capture_begin(graph: Any, *arguments: Any, **options: Any) -> None:
        scope = _core.CaptureScope()
        begin(graph, *arguments, **options)
        graph._stoker_scope = scope

    @wraps(end)
    def capture_end(graph: Any, *arguments: Any, **options: Any) -> None:
        try:
            end(graph, *arguments, **options)
        finally:
            graph._stoker_scope = None

    graph_class.capture_begin, graph_class.capture_end = capture_begin, capture_end

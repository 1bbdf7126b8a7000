"""Frameworks tell a loader nothing about how they use it, so the call stack must."""

import sys
from types import FrameType


def find_caller(modules: str | tuple[str, ...], function: str | None = None) -> FrameType | None:
    """The innermost call on this thread of that function, or of any, in one of the modules."""
    names = (modules,) if isinstance(modules, str) else modules
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__name__") in names and function in (None, frame.f_code.co_name):
            return frame
        frame = frame.f_back
    return None


def direct_caller() -> tuple[str, str]:
    """The module and the function that called the one that asks."""
    frame = sys._getframe(2)
    return frame.f_globals.get("__name__", ""), frame.f_code.co_name

"""nvJPEG with nothing around it: JPEGs in pinned memory become RGB, and nothing else is done."""

import ctypes
import io
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

BACK_ENDS = {"cuda": 2, "hardware": 3}
_INTERLEAVED_RGB = 5


def _load_library() -> ctypes.CDLL:
    folders = [Path(root, "nvidia/cu13/lib") for root in sys.path] + [Path("/usr/local/cuda/lib64")]
    found = [path for folder in folders for path in sorted(folder.glob("libnvjpeg.so.1?"))]
    return ctypes.CDLL(str(found[0]) if found else "libnvjpeg.so.13")


def _call(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise RuntimeError(f"{function.__name__} failed with status {status}")


class _Handle:
    def __init__(self, back_end: str, jpegs: Sequence[bytes], batch_size: int) -> None:
        self._library = library = _load_library()
        self._handle, self._state = ctypes.c_void_p(), ctypes.c_void_p()
        _call(
            library.nvjpegCreateEx, BACK_ENDS[back_end], None, None, 0, ctypes.byref(self._handle)
        )
        _call(library.nvjpegJpegStateCreate, self._handle, ctypes.byref(self._state))
        begin = library.nvjpegDecodeBatchedInitialize
        _call(begin, self._handle, self._state, batch_size, 1, _INTERLEAVED_RGB)
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]

        self._input = torch.frombuffer(bytearray().join(jpegs), dtype=torch.uint8).pin_memory()
        lengths = np.array([len(jpeg) for jpeg in jpegs], np.int64)
        pointers = self._input.data_ptr() + np.cumsum(lengths) - lengths
        widths, heights = np.array([Image.open(io.BytesIO(jpeg)).size for jpeg in jpegs]).T
        pitches = -(-3 * widths // 16) * 16
        capacity = -(-int((pitches * heights).max()) // 256) * 256
        self._output = torch.empty(batch_size * capacity, dtype=torch.uint8, device="cuda")
        pictures = np.zeros((len(jpegs), 8), np.int64)  # Four planes, and then their pitches.
        pictures[:, 0] = self._output.data_ptr() + np.arange(len(jpegs)) % batch_size * capacity
        pictures[:, 4] = pitches
        self._calls = [
            [array[first : first + batch_size] for array in (pointers, lengths, pictures)]
            for first in range(0, len(jpegs), batch_size)
        ]

    def decode(self, times: int) -> None:
        stream = ctypes.c_void_p(self._stream.cuda_stream)
        for arrays in self._calls * times:
            addresses = [array.ctypes for array in arrays]
            _call(self._library.nvjpegDecodeBatched, self._handle, self._state, *addresses, stream)
        self._stream.synchronize()


class Decoder:
    """Shares the JPEGs, which make whole batches, among handles that have a thread each."""

    def __init__(
        self, back_end: str, handles: int, jpegs: Sequence[bytes], batch_size: int
    ) -> None:
        self._handles = [_Handle(back_end, jpegs[i::handles], batch_size) for i in range(handles)]
        for handle in self._handles:
            handle.decode(1)  # Alone, since handles that start together have stalled.
        # nvJPEG assumes that a thread already has the CUDA context, which any call gives it.
        self._threads = ThreadPoolExecutor(handles, initializer=torch.cuda.synchronize)

    def decode(self, times: int) -> None:
        list(self._threads.map(lambda handle: handle.decode(times), self._handles))

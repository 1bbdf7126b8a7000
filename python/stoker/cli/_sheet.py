"""A contact sheet. Stoker needs only NumPy at run time, so the PNG is written here."""

import math
import struct
import zlib
from typing import Any

import numpy as np

_GAP = 4


def _png(pixels: Any) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    height, width, _ = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)  # 8-bit RGB.
    unfiltered = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))
    chunks = {b"IHDR": header, b"IDAT": zlib.compress(unfiltered.tobytes()), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks, chunks.values()))


def contact_sheet(columns: list[Any]) -> bytes:
    """Each column's images are `(B, H, W, 3)`. Those of one row lie side by side."""
    tiles = np.concatenate(columns, axis=2)
    across = math.ceil(math.sqrt(len(tiles) / len(columns)))
    padding = ((0, -len(tiles) % across), (0, _GAP), (0, _GAP), (0, 0))
    tiles = np.pad(tiles, padding, constant_values=255)
    _, height, width, _ = tiles.shape
    sheet = tiles.reshape(-1, across, height, width, 3).swapaxes(1, 2)
    return _png(sheet.reshape(-1, across * width, 3)[:-_GAP, :-_GAP])

"""Writes Parquet byte by byte, in layouts that pyarrow does not write, and wrongly."""

import struct
from dataclasses import dataclass, field

from records import varint

INT32, BYTE_ARRAY = 1, 6
REQUIRED, OPTIONAL, REPEATED = range(3)
MAP, MAP_KEY_VALUE, LIST = 1, 2, 3
PLAIN, RLE, BIT_PACKED, RLE_DICTIONARY = 0, 3, 4, 8
SNAPPY, GZIP, ZSTD = 1, 2, 6


class I64(int):
    pass


def _kind(value):
    if isinstance(value, bool):
        return 2 - value
    return {int: 5, I64: 6, bytes: 8, list: 9, dict: 12}[type(value)]


def thrift(value):
    """In the compact protocol. A struct is a dict by field number, with None for no field."""
    if isinstance(value, bool):
        return b""
    if isinstance(value, int):
        return varint(value << 1 ^ value >> 63)
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, list):
        head = bytes([0xF0 | (_kind(value[0]) if value else 12)]) + varint(len(value))
        return head + b"".join(map(thrift, value))
    fields = [(number, item) for number, item in value.items() if item is not None]
    return b"".join(bytes([_kind(v)]) + thrift(n) + thrift(v) for n, v in fields) + b"\0"


def leaf(name, repetition=REQUIRED, physical=INT32):
    return [{1: physical, 3: repetition, 4: name.encode()}]


def group(name, repetition, *children, meaning=None):
    element = {3: repetition, 4: name.encode(), 5: len(children), 6: meaning}
    return [element, *(item for child in children for item in child)]


def list_of(name, physical=INT32):
    """Nullable, as are its items: the levels are 0 for null, 1 for empty, 2 and 3 for an item."""
    item = leaf("element", OPTIONAL, physical)
    return group(name, OPTIONAL, group("list", REPEATED, item), meaning=LIST)


def runs(levels):
    return b"".join(b"\2" + bytes([level]) for level in levels)


def plain(values):
    return b"".join(
        struct.pack("<i", len(v)) + v if isinstance(v, bytes) else struct.pack("<i", v)
        for v in values
    )


def literal(content):
    """An element of Snappy, as is a `copy`."""
    return b"\xf8" + struct.pack("<I", len(content) - 1)[:3] + content


def copy(length, offset):
    return struct.pack("<BI", 4 * length - 1, offset)


@dataclass
class Page:
    """`size` is that of the body once decompressed, if that is another."""

    entries: int
    body: bytes
    size: int | None = None
    details: dict = field(default_factory=dict)
    kind: int = 0

    def __bytes__(self):
        size = len(self.body) if self.size is None else self.size
        usual = {2: 0, 3: self.entries, 4: PLAIN, 5: 0, 6: 0}
        usual = {0: {2: PLAIN, 3: RLE, 4: RLE}, 2: {2: PLAIN}, 3: usual}[self.kind]
        details = {1: self.entries} | usual | self.details
        return (
            thrift({1: self.kind, 2: size, 3: len(self.body), 5 + self.kind: details}) + self.body
        )


def page(values, definitions=(), repetitions=(), **options):
    """Of version 1, and not compressed."""
    sections = [runs(levels) for levels in (repetitions, definitions) if levels]
    return Page(len(definitions or values), plain(sections) + plain(values), **options)


def with_footer(data, footer):
    return data + footer + struct.pack("<I", len(footer)) + b"PAR1"


def parquet(rows, fields, *chunks, codec=0, decompressed=None):
    """A file of one row group. Each chunk is a list of pages."""
    schema = group("schema", None, *fields)
    data, columns = b"PAR1", []
    for element, pages in zip((item for item in schema if 1 in item), chunks, strict=True):
        stored = b"".join(map(bytes, pages))
        entries = sum(each.entries for each in pages if each.kind != 2)
        size = len(stored) + sum(max(each.size or 0, 0) for each in pages)
        metadata = {1: element[1], 2: [PLAIN, RLE], 3: [element[4]], 4: codec, 5: I64(entries)}
        metadata |= {6: I64(decompressed or size), 7: I64(len(stored)), 9: I64(len(data))}
        columns.append({2: I64(0), 3: metadata})
        data += stored
    row_group = {1: columns, 2: I64(len(data)), 3: I64(rows)}
    return with_footer(data, thrift({1: 1, 2: schema, 3: I64(rows), 4: [row_group]}))

"""Write the Parquet files of the C++ tests. Each value is a function of its row: see fixtures.h."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ENCODINGS = {"plain": "PLAIN", "delta": "DELTA_BINARY_PACKED", "split": "BYTE_STREAM_SPLIT"}


def write(path, rows, **options):
    row = np.arange(rows)
    values = pa.array(row * row % 30_011, mask=row % 7 == 3)
    columns = dict.fromkeys(["dictionary", *ENCODINGS], values)
    table = pa.table({**columns, "narrow": values.cast(pa.int16()), "flag": row % 3 == 0})
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(
        table,
        path,
        use_dictionary=["dictionary", "narrow"],
        column_encoding=ENCODINGS,
        store_schema=False,
        **options,
    )


folder = Path(sys.argv[1])
for codec in ("none", "snappy", "zstd", "gzip", "lz4", "brotli"):
    for version in ("1.0", "2.0"):
        common = {"compression": codec, "data_page_version": version}
        name = f"{codec}-{version}.parquet"
        write(folder / "small" / name, 500, row_group_size=300, max_rows_per_page=130, **common)
        write(folder / "giant" / name, 70_000, max_rows_per_page=70_000, **common)
write(folder / "groups.parquet", 50_000, row_group_size=3000)

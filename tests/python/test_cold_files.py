"""Files that are not in the page cache."""

import itertools
import os
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stoker

MIB = 2**20
#: Of one column. A batch has half a row group.
GROUP_ROWS = MIB // 8


def disk_bytes() -> int:
    return int(psutil.Process().io_counters().read_bytes)


def test_later_row_groups_of_the_wanted_column_are_read_early(tmp_path: Path) -> None:
    path = tmp_path / "table.parquet"
    rows = np.arange(208 * GROUP_ROWS)
    table = pa.table({"wanted": rows, "other": rows.astype(np.int32)})
    pq.write_table(table, path, GROUP_ROWS, use_dictionary=False, compression="none")
    loader = stoker.Loader(path, GROUP_ROWS // 2, "wanted", memory="16MiB")
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    before = disk_bytes()
    batches = iter(loader)
    total = sum(int(batch.sum()) for batch in itertools.islice(batches, 128))
    if disk_bytes() - before < 32 * MIB:
        pytest.skip("the temporary folder is not on a disk")
    assert disk_bytes() - before > 100 * MIB  # 64 MiB were delivered, and at most 16 more decoded.
    assert total + sum(int(batch.sum()) for batch in batches) == rows.sum()
    assert disk_bytes() - before < 220 * MIB

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, settings

from stoker import _core

os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
os.environ.setdefault("NO_GCE_CHECK", "true")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("STOKER_TEST_EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (obstacle := _core.cuda_obstacle()):
        pytest.skip(f"needs a GPU: {obstacle}")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def write(tmp_path):
    """Writes columns or a table with pyarrow, and returns the path."""

    def write_file(table, name="table.parquet", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(table), path, **options)
        return path

    return write_file


@pytest.fixture
def numbered(write, tmp_path):
    """Writes files of the given sizes whose column `id` counts the rows, and returns the folder."""

    def write_files(*sizes, **options):
        first = 0
        for i, size in enumerate(sizes):
            write({"id": np.arange(first, first + size)}, f"numbered/{i}.parquet", **options)
            first += size
        return tmp_path / "numbered"

    return write_files


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    """Two million rows of eight columns, in one row group with large pages."""
    random = np.random.default_rng(0)
    rows = 2_000_000
    columns = {"id": np.arange(rows)}
    columns |= {f"c{i}": random.integers(0, 10 ** (i + 2), rows) for i in range(7)}
    path = tmp_path_factory.mktemp("wide") / "wide.parquet"
    pq.write_table(pa.table(columns), path, row_group_size=rows, max_rows_per_page=rows)
    return path


@pytest.fixture(scope="session")
def public_files():
    default = Path(__file__).parents[3] / "shared" / "data"
    folder = Path(os.environ.get("STOKER_TEST_DATA", default)) / "parquet"
    if not folder.is_dir():
        pytest.skip("STOKER_TEST_DATA does not name a folder of other writers' files")
    return folder

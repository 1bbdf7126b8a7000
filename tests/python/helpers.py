import subprocess
import sys
import textwrap
import time

import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import stoker

MIB = 2**20


def to_numpy(batch):
    if isinstance(batch, dict):
        return {key: to_numpy(value) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(to_numpy, batch))
    if isinstance(batch, np.ndarray):
        return batch
    import torch

    tensor = torch.from_dlpack(batch).cpu()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def join(batches):
    first = batches[0]
    if isinstance(first, dict):
        return {key: join([batch[key] for batch in batches]) for key in first}
    if isinstance(first, tuple):
        return tuple(map(join, zip(*batches, strict=True)))
    return np.concatenate(batches)


def load(source, features=None, batch_size=1000, **options):
    """A whole epoch, joined."""
    with stoker.Loader(source, batch_size, features, **options) as loader:
        return join([to_numpy(batch) for batch in loader])


def lists(batches):
    return [to_numpy(batch).tolist() for batch in batches]


def assert_same(actual, expected):
    """The same type and bits, but that any NaN equals any other."""
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.dtype.type is np.dtype(actual.dtype.name).type
    bits = f"u{actual.itemsize}"
    both_nan = (actual != actual) & (expected != expected)
    np.testing.assert_array_equal(actual.view(bits)[~both_nan], expected.view(bits)[~both_nan])


def arrow_values(column):
    """What a column should load as with `fill=0`."""
    column = column.combine_chunks()
    if pa.types.is_decimal(column.type):
        return np.array([float(value or 0) for value in column.to_pylist()])
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    values = column.drop_null().to_numpy(zero_copy_only=False)
    filled = np.zeros(len(column), values.dtype)
    filled[pc.is_valid(column).to_numpy(zero_copy_only=False)] = values
    return filled


def assert_matches_arrow(source, table, names=None, **options):
    names = names or table.column_names
    features = ({name: name for name in names}, {name: stoker.Present(name) for name in names})
    values, present, rows = load(source, (*features, stoker.RowIndex()), fill=0, **options)
    assert np.array_equal(np.sort(rows), np.arange(table.num_rows))
    for name in names:
        expected = arrow_values(table[name])[rows]
        if pa.types.is_decimal(table[name].type):
            np.testing.assert_allclose(values[name], expected, rtol=1e-15)
        else:
            assert_same(values[name], expected)
        assert_same(present[name], pc.is_valid(table[name]).to_numpy()[rows])


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def run_python(script, *arguments, **options):
    """Runs a script in a new interpreter, and returns what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()

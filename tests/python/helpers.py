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
    if isinstance(batch, stoker.RaggedBatch):
        return stoker.RaggedBatch(*map(to_numpy, batch))
    if isinstance(batch, tuple):
        return tuple(map(to_numpy, batch))
    if isinstance(batch, np.ndarray):
        return batch
    import torch

    tensor = torch.from_dlpack(batch).to("cpu", copy=True)  # So that the batch can be reused.
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def offsets_of(lengths):
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def join(batches):
    first = batches[0]
    if isinstance(first, dict):
        return {key: join([batch[key] for batch in batches]) for key in first}
    if isinstance(first, stoker.RaggedBatch):
        for values, offsets in batches:
            count = len(values.offsets) - 1 if isinstance(values, tuple) else len(values)
            assert (offsets.dtype, offsets[0], offsets[-1]) == (np.int64, 0, count)
        lengths = np.concatenate([np.diff(batch.offsets) for batch in batches])
        return stoker.RaggedBatch(join([batch.values for batch in batches]), offsets_of(lengths))
    if isinstance(first, tuple):
        return tuple(map(join, zip(*batches, strict=True)))
    return np.concatenate(batches)


def load(source, features=None, batch_size=1000, **options):
    """A whole epoch, joined."""
    with stoker.Loader(source, batch_size, features, **options) as loader:
        return join([to_numpy(batch) for batch in loader])


def load_on_gpu(source, features, decompressed=None, batch_size=1000, **options):
    """Also returns the pages that the GPU took. `decompressed` is where all columns must be."""
    with stoker.Loader(
        source, batch_size, features, device="cuda", idle_timeout=None, **options
    ) as loader:
        for column in loader.explain().columns if decompressed else ():
            assert (column.decompressed, column.pages_on_gpu) == (decompressed, True), column
        return join([to_numpy(batch) for batch in loader]), loader.stats().pages_on_gpu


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


def is_list(kind):
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_text(kind):
    kinds = ("string", "binary", "large_string", "large_binary", "string_view", "binary_view")
    return str(kind) in kinds or pa.types.is_fixed_size_binary(kind)


def _leaves(name, array):
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_map(array.type):
        entry = pa.struct({"key": array.type.key_type, "value": array.type.item_type})
        array = array.cast(pa.list_(entry))
    if pa.types.is_struct(array.type):
        for field, child in zip(array.type, array.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", child)
    elif is_list(array.type) and array.type.value_type.num_fields > 0:
        offsets = offsets_of(array.value_lengths().fill_null(0))
        for path, items in _leaves(name, array.flatten()):
            yield path, pa.LargeListArray.from_arrays(offsets, items, mask=array.is_null())
    else:
        yield name, array


def leaves(table):
    """A table with the columns that Stoker sees: one for each field of a struct or map."""
    columns = zip(table.column_names, table.columns, strict=True)
    return pa.table(
        dict(leaf for name, column in columns for leaf in _leaves(name, column.combine_chunks()))
    )


def arrow_values(column):
    """What a column of numbers should load as with `fill=0`."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_decimal(column.type):
        number = int if column.type.scale == 0 else float
        return np.array([number(value or 0) for value in column.to_pylist()])
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    values = column.drop_null().to_numpy(zero_copy_only=False)
    filled = np.zeros(len(column), values.dtype)
    filled[pc.is_valid(column).to_numpy(zero_copy_only=False)] = values
    filled[filled != filled] = 0
    return filled


def assert_column(actual, column):
    """`actual` is one of the `leaves`, loaded by its name with `fill=0`."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    kind = column.type
    if pa.types.is_fixed_size_list(kind) and isinstance(actual, np.ndarray):
        assert actual.shape == (len(column), kind.list_size)
        is_valid = column.is_valid().to_numpy(zero_copy_only=False)
        assert not actual[~is_valid].any()
        assert_column(actual[is_valid].ravel(), column.flatten())
    elif is_list(kind):
        assert_same(actual.offsets, offsets_of(column.value_lengths().fill_null(0)))
        assert_column(actual.values, column.flatten())
    elif is_text(kind):
        strings = column.cast(pa.large_binary()).fill_null(b"").to_pylist()
        assert_same(actual.offsets, offsets_of([len(string) for string in strings]))
        assert_same(actual.values, np.frombuffer(b"".join(strings), np.uint8))
    elif pa.types.is_decimal(kind) and kind.scale > 0:
        assert actual.dtype == np.float64
        np.testing.assert_allclose(actual, arrow_values(column), rtol=1e-15)
    else:
        assert_same(actual, arrow_values(column))


def assert_matches_arrow(source, table, names=None, **options):
    table = leaves(table)
    names = names or table.column_names
    features = ({name: name for name in names}, {name: stoker.Present(name) for name in names})
    values, present, rows = load(source, (*features, stoker.RowIndex()), fill=0, **options)
    assert np.array_equal(np.sort(rows), np.arange(table.num_rows))
    for name in names:
        assert_column(values[name], table[name].take(rows))
        assert_same(present[name], pc.is_valid(table[name]).to_numpy()[rows])


def path_of(loader, name):
    """What `explain()` says of a column that is read in one way."""
    (path,) = (column for column in loader.explain().columns if column.name == name)
    return path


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


def run_interrupted(setup, script, *arguments):
    """Runs `script` after `setup`, with a signal due that prints `loader`'s step and interrupts."""
    alarm = """
        import signal
        def save_and_interrupt(*_):
            print(loader.state_dict()["step"], end=" ")
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, save_and_interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
    """
    return run_python("".join(map(textwrap.dedent, (setup, alarm, script))), *arguments)

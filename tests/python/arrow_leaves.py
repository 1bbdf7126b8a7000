"""Compares every column of a file, however nested, with what pyarrow reads."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import stoker
from helpers import arrow_values, assert_same, to_numpy


def _is_binary(kind):
    names = ("string", "binary", "fixed_size_binary")
    return str(kind).removeprefix("large_").startswith(names)


def leaves(name, array, levels=(), present=None):
    """Yields each column's name, its lengths from the outermost, its values, and `Present`."""
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = array.type
    if not levels:
        present = array.is_valid().to_numpy(zero_copy_only=False)
    if pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from leaves(f"{name}.{field.name}", child, levels, present)
    elif pa.types.is_map(kind):
        pairs = pa.StructArray.from_arrays([array.keys, array.items], ["key", "value"])
        as_list = pa.ListArray.from_arrays(array.offsets, pairs, mask=array.is_null())
        yield from leaves(name, as_list, levels, present)
    elif pa.types.is_nested(kind):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        yield from leaves(name, array.flatten(), (*levels, lengths), present)
    elif _is_binary(kind):
        strings = [value or b"" for value in array.cast(pa.large_binary()).to_pylist()]
        values = pa.array(np.frombuffer(b"".join(strings), np.uint8))
        yield name, (*levels, [len(value) for value in strings]), values, present
    else:
        yield name, levels, array.cast(pa.float32()) if kind == pa.null() else array, present


def _unnest(batch):
    """The lengths of each level from the outermost, and then the values."""
    if not isinstance(batch, tuple):
        return [batch]
    values, offsets = batch
    assert offsets[0] == 0
    return [np.diff(offsets), *_unnest(values)]


def assert_equals_arrow(source, table, batch_size=1000, **options):
    dataset = stoker.Dataset(source)
    names = list(dataset.schema)
    nested = [dataset.schema[name].startswith(("list", "string", "binary")) for name in names]
    features = {
        name: (stoker.Ragged(name) if is_nested else name, stoker.Present(name))
        for name, is_nested in zip(names, nested, strict=True)
    }
    features = (features, stoker.RowIndex())
    with stoker.Loader(dataset, batch_size, features, fill=0, **options) as loader:
        batches = [to_numpy(batch) for batch in loader]
    rows = np.concatenate([np.zeros(0, int), *(index for _, index in batches)])
    assert len(np.unique(rows)) == len(rows) == len(dataset)

    expected = [
        leaf
        for name, column in zip(table.column_names, table.columns, strict=True)
        for leaf in leaves(name, column.combine_chunks().take(rows))
    ]
    assert [leaf[0] for leaf in expected] == list(dataset.schema)
    for name, levels, array, present in expected if batches else ():
        parts = zip(*(_unnest(batch[name][0]) for batch, _ in batches), strict=True)
        *lengths, values = map(np.concatenate, parts)
        for actual, wanted in zip(lengths, levels, strict=True):
            np.testing.assert_array_equal(actual, wanted, name)
        wanted = arrow_values(pa.chunked_array([array]))
        if pa.types.is_decimal(array.type):
            np.testing.assert_allclose(values, wanted, rtol=1e-15, err_msg=name)
        else:
            assert_same(values, wanted)
        assert_same(np.concatenate([batch[name][1] for batch, _ in batches]), present)

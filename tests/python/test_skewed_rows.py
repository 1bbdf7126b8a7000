"""Footers give only the mean size of rows, yet the budget that an error names must work."""

import numpy as np
import pyarrow as pa
import pytest

import stoker
from helpers import MIB, load, offsets_of, run_interrupted

ROWS = 30_000
HEAVY_TAIL = np.minimum(np.random.default_rng(0).pareto(1.05, ROWS) * 4, 300_000).astype(int)
LENGTHS = {
    "heavy tail": HEAVY_TAIL,
    "sorted": np.sort(HEAVY_TAIL),
    "giants": np.where(np.arange(ROWS) % 10_000 == 9000, np.arange(ROWS) * 30, 2),
}


def column_of(lengths, kind):
    offsets = offsets_of(lengths)
    letters = (np.arange(offsets[-1]) % 26 + 97).astype(np.uint8)
    if kind == "string":
        return pa.LargeStringArray.from_buffers(
            len(lengths), *map(pa.py_buffer, (offsets, letters))
        )
    items = column_of(np.ones_like(letters), "string") if kind == "words" else letters.astype("i4")
    return pa.LargeListArray.from_arrays(offsets, items)


def required(source, features, **options):
    with pytest.raises(stoker.BudgetError) as raised:
        stoker.Loader(source, 256, features, memory=1, **options)
    return raised.value.required


def assert_lasts(source, features, lengths, memory, **options):
    with stoker.Loader(source, 256, features, memory=memory, **options) as loader:
        assert sum(int(batch[-1].sum()) for batch in loader) == lengths.sum()
        assert loader.stats().peak_host_bytes <= memory


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", ["numbers", "string", "words"])
@pytest.mark.parametrize("shape", LENGTHS)
def test_the_first_budget_named_lasts(write, shape, kind, shuffle):
    path = write({"x": column_of(LENGTHS[shape], kind)}, row_group_size=7000)
    features = ("x", stoker.Length("x"))
    memory = required(path, features, shuffle=shuffle)
    assert_lasts(path, features, LENGTHS[shape], memory, shuffle=shuffle)


def test_so_does_that_for_a_table_in_memory():
    table, features = (
        pa.table({"x": column_of(LENGTHS["giants"], "numbers")}),
        (stoker.Length("x"),),
    )
    assert_lasts(table, features, LENGTHS["giants"], required(table, features))


def test_a_split_and_many_row_groups_always_name_the_same_budget(write):
    path = write({"x": column_of(HEAVY_TAIL, "words")}, row_group_size=300)
    part, features = stoker.Dataset(path).split(0.5)[0], ("x", stoker.Length("x"))
    (memory,) = {required(part, features, shuffle=True) for _ in range(5)}
    assert_lasts(part, features, HEAVY_TAIL[load(part, stoker.RowIndex())], memory, shuffle=True)


def test_the_message_also_gives_what_usual_rows_need(write):
    path = write({"x": column_of(LENGTHS["giants"], "numbers")})
    with pytest.raises(stoker.BudgetError, match=r"largest rows.*as little as \d(\.\d+)? MiB"):
        stoker.Loader(path, 256, "x", memory=1)


def test_a_heavy_tail_does_not_make_it_grow_with_the_table(write):
    path = write({"x": column_of(HEAVY_TAIL.clip(0, 1000), "numbers")})
    small, large = (required([path] * copies, "x", shuffle=True) for copies in (300, 900))
    assert large < 1.5 * small < 192 * MIB


def test_a_table_too_large_to_measure_has_its_heaviest_groups_measured(write):
    usual = write({"x": column_of(np.full(10, 2), "numbers")}, "usual.parquet")
    lengths = np.array([2] * 5000 + [1_000_000])
    heavy = write({"x": column_of(lengths, "numbers")}, "heavy.parquet")
    dataset = stoker.Dataset([usual] * 40_000 + [heavy])
    features = ("x", stoker.Length("x"))
    memory = required(dataset, features)
    assert_lasts(dataset[-6000:], features, np.append(lengths, [2] * 999), memory)


def test_measuring_can_be_interrupted(write):
    path = write({"x": column_of(np.array([2] * 100 + [3_000_000] + [2] * 100_000), "numbers")})
    setup = """
        import os, signal, sys, stoker
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # So that it takes seconds.
        dataset = stoker.Dataset([sys.argv[1]] * 2000)
        loader = stoker.Loader(dataset, 256, "x", memory="16MiB")
    """
    script = """
        try:
            try:
                next(iter(loader))
            except stoker.BudgetError:
                signal.pause()
        except KeyboardInterrupt as interrupt:
            print(interrupt.__context__)
    """
    assert run_interrupted(setup, script, path) == "0 None"


@pytest.mark.parametrize("nested", [False, True])
def test_a_window_in_order_shrinks_for_large_rows_that_lie_together(write, nested):
    strings = ["a"] * 20_000 + ["x" * 50_000] * 1100
    path = write({"x": [[each] for each in strings] if nested else strings})
    with stoker.Loader(path, 16, "x", memory="12MiB") as loader:
        batches = (batch.values if nested else batch for batch in loader)
        assert sum(len(batch.values) for batch in batches) == sum(map(len, strings))
        assert loader.stats().peak_host_bytes <= 12 * MIB


@pytest.mark.parametrize("kind", ["numbers", "string", "words"])
def test_the_first_budget_covers_padding_a_table_smaller_than_a_batch(write, kind):
    lengths = np.full(50, 2000)
    path = write({"x": column_of(lengths, kind)})
    features = ("x", stoker.RowMask(), stoker.Length("x"))
    memory = required(path, features, pad_last=True)
    assert_lasts(path, features, np.full(256, 2000), memory, pad_last=True)


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_first_budget_lasts_where_rows_jump_about_in_a_large_dictionary(write, shuffle):
    random = np.random.default_rng(0)
    strings = [random.bytes(5000 + i).hex() for i in range(250)]
    indices = random.integers(0, 250, 2000)
    path = write({"x": pa.DictionaryArray.from_arrays(indices, strings)})
    features = ("x", stoker.Length("x"))
    memory = required(path, features, shuffle=shuffle)
    assert_lasts(path, features, 10_000 + 2 * indices, memory, shuffle=shuffle)


def test_short_rows_in_tiny_pages_keep_to_the_budget_that_was_named(write):
    values = np.random.default_rng(0).random((3, 20_000 * 16), "float32")
    columns = {f"e{i}": pa.FixedSizeListArray.from_arrays(values[i], 16) for i in range(3)}
    layout = {"row_group_size": 700, "dictionary_pagesize_limit": 8000, "data_page_size": 2000}
    path = write({"id": np.arange(20_000), **columns}, **layout)
    features = (["id", *columns], stoker.RowIndex())
    with pytest.raises(stoker.BudgetError) as raised:
        stoker.Loader(path, 33, features, memory=1)
    assert len(list(stoker.Loader(path, 33, features, memory=raised.value.required))) == 607

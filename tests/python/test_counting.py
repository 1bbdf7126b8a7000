"""An exception out of `next()` never counts the batch. The frameworks' files test their own."""

import _thread
import signal
import warnings

import pytest

import stoker
from helpers import lists
from interrupts import despite_interrupts
from records import jpeg

BATCHES = [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize("repeat", [False, True])
def test_an_interrupt_at_any_point_leaves_the_position(numbered, device, repeat):
    loader = stoker.Loader(numbered(5), 2, "id", repeat=repeat, device=device)
    batches = despite_interrupts(iter(loader), lambda: (loader.state_dict(), loader.stats().rows))
    assert lists(batch for _, batch in zip(range(5), batches, strict=False)) == (
        (BATCHES * 2)[:5] if repeat else BATCHES
    )


def test_a_map_that_fails_gets_the_same_batch_unchanged(numbered):
    calls = []

    def fail_every_other(ids):
        calls.append(loader.step)
        ids += 10
        if len(calls) % 2:
            raise LookupError
        return ids

    loader = stoker.Loader(numbered(5), 2, "id").map(fail_every_other)
    batches = iter(loader)
    for step, expected in enumerate(BATCHES):
        with pytest.raises(LookupError):
            next(batches)
        assert (loader.epoch, loader.step, loader.stats().batches) == (0, step, step)
        assert (next(batches) - 10).tolist() == expected
    assert calls == [0, 0, 1, 1, 2, 2]
    assert (loader.epoch, list(batches)) == (1, [])


def test_a_signal_that_is_due_as_the_batch_is_ready_comes_first(numbered):
    # Native throughout, so that nothing runs the handler before the batch would be counted.
    loader = stoker.Loader(numbered(5), 1, "id")
    batches = iter(loader.map(lambda ids: map(_thread.interrupt_main, [signal.SIGINT])).map(list))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            next(batches)
    finally:
        signal.signal(signal.SIGINT, before)
    assert loader.step == 0


def test_a_warning_that_is_an_error_counts_nothing(write_images):
    path = write_images([jpeg(8, 8), b"", jpeg(8, 8)])
    loader = stoker.Loader(path, 2, (stoker.Image("image"), stoker.RowIndex()), on_error="skip")
    batches = iter(loader)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(UserWarning):
            next(batches)
    assert (loader.step, loader.stats().skipped) == (0, 0)
    with pytest.warns(UserWarning, match="replaced") as caught:
        assert next(batches)[1].tolist() == [0, -1]
    assert (caught[0].filename, loader.step, loader.stats().skipped) == (__file__, 1, 1)


def test_a_map_may_use_another_iterator_but_not_its_own(numbered):
    path = numbered(5)
    other = iter(stoker.Loader(path, 1, "id"))
    pairs = iter(stoker.Loader(path, 3, "id").map(lambda _: lists([next(other), next(other)])))
    assert list(pairs) == [[[0], [1]], [[2], [3]]]
    own = iter(stoker.Loader(path, 3, "id").map(lambda _: next(own)))
    with pytest.raises(stoker.Error, match="within its own next"):
        next(own)


def test_a_state_loaded_by_a_map_stands(numbered):
    loader = stoker.Loader(numbered(5), 2, "id")
    start = loader.state_dict()
    next(iter(loader.map(lambda _: loader.load_state_dict(start))))
    assert loader.state_dict() == start

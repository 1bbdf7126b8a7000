"""Which position `Accelerator.save_state` keeps for a prepared loader.

It saves every loader, and `state_dict()` describes the latest iterator. That is the place to resume
a training loop, but after a look or an abandoned evaluation it would cut the next pass short.
"""

from dataclasses import dataclass
from typing import Any

from stoker._trainers.loader import TrainersLoader


@dataclass
class PassRecord:
    """What a pass was used for. It outlives the iterator."""

    #: The loader's count of batches before the pass, and after the latest batch of it.
    begin: int = 0
    end: int = 0
    has_gradients: bool = True
    #: Whether `Accelerator.backward` ran while the pass was open.
    has_trained: bool = False
    #: Whether the iterator was dropped before it ended.
    is_abandoned: bool = False


def _is_for_training(loader: TrainersLoader, prepared: list[Any]) -> bool:
    preparations = [getattr(each, "_preparation", None) for each in prepared]
    if any(each and each.has_trained for each in preparations):
        return bool(loader._preparation.has_trained)
    return loader._options.shuffle or preparations[0] is loader._preparation


def state_to_save(
    loader: TrainersLoader, state: dict[str, Any], prepared: list[Any]
) -> dict[str, Any]:
    """`state` if the latest pass is to go on, or else where the next would start."""
    record = loader._preparation.latest
    if record is None or not record.is_abandoned or record.has_trained:
        return state
    if record.end != loader._native.stats().batches:  # An unprepared view has been read since.
        return state
    try:
        before = loader.state_dict(rewind=1)
    except ValueError:  # `set_epoch` or a loaded state has placed the loader since.
        return state
    if record.end - record.begin == 1:
        return before
    if record.has_gradients and _is_for_training(loader, prepared):
        return state
    return state | {"epoch": before["epoch"] + 1, "step": 0, "ranges": [[0, len(loader.dataset)]]}

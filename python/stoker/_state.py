"""A loader's state as JSON-ready values. The format is described in docs/order.md."""

from collections.abc import Mapping
from typing import Any

from stoker import _core


def to_dict(state: _core.LoaderState) -> dict[str, Any]:
    return {
        "version": _core.STATE_VERSION,
        "dataset": f"{state.fingerprint:016x}",
        "shuffle": state.shuffle,
        "seed": state.seed,
        "order": state.geometry.order.name,
        "shuffle_rows": state.geometry.window_rows,
        "places": state.geometry.places,
        "batch_size": state.batching.batch_size,
        "world_size": state.batching.world_size,
        "tail": state.batching.tail.name,
        "epoch": state.position.epoch,
        "step": state.position.step,
        "ranges": [list(pair) for pair in state.position.ranges],
    }


def steps_left(state: _core.LoaderState) -> int:
    rows = sum(end - begin for begin, end in state.position.ranges)
    steps, rest = divmod(rows, state.batching.batch_size * state.batching.world_size)
    if rest and state.batching.tail != _core.Tail.drop:
        steps += 1
    return steps - state.position.step


def from_dict(values: Mapping[str, Any]) -> _core.LoaderState:
    if not isinstance(values, Mapping):
        raise TypeError(f"a state is the dict from state_dict(), not a {type(values).__name__}")
    if "version" not in values:
        raise ValueError("this is not a Stoker loader's state: it has no version")
    if values["version"] not in (1, _core.STATE_VERSION):
        raise ValueError(
            f"the state has version {values['version']!r}, but this release of Stoker reads "
            f"versions 1 and {_core.STATE_VERSION}"
        )
    state = _core.LoaderState()
    try:
        state.fingerprint = int(values["dataset"], 16)
        state.shuffle = values["shuffle"]
        state.seed = values["seed"]
        order = "version_1" if values["version"] == 1 else values["order"]
        state.geometry.order = _core.Order[order]
        state.geometry.window_rows = values["shuffle_rows"]
        state.geometry.places = values["places"]
        state.batching.batch_size = values["batch_size"]
        state.batching.world_size = values["world_size"]
        state.batching.tail = _core.Tail[values["tail"]]
        state.position.epoch = values["epoch"]
        state.position.step = values["step"]
        state.position.ranges = values["ranges"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            "the state is damaged: an entry is missing or of the wrong type"
        ) from error
    return state

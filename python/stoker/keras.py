"""Keras 3 on its PyTorch and JAX back ends. For TensorFlow's, see `stoker.tensorflow`."""

from collections.abc import Iterator
from typing import Any

import keras

from stoker import _private
from stoker._loader import Loader

__all__ = ["adapt"]


def _until_the_end(batches: Iterator[Any]) -> Iterator[Any]:
    yield from batches
    _private.end_epoch_early()


class _Adapter(_private.generator_adapter_class()):  # type: ignore[misc]
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def generator(self) -> Iterator[Any]:
        call = _private.find_keras_call()
        if call and call.is_probing:
            # Keras may read ahead, which would use up the epoch or a loaded position.
            return (self._loader.peek() for _ in range(call.model.steps_per_execution))
        if call:
            self._loader._catch_up(
                *call.resumed_at(len(self._loader), self._loader._options.repeat)
            )
        batches = iter(self._loader)
        if keras.backend.backend() == "jax" and call and call.method == "fit":
            # Keras reads no batch ahead of the model here, so none must be taken back.
            self._loader._reading.correct_rewind = lambda rewind: 0
        return _until_the_end(batches)

    @property
    def num_batches(self) -> int | None:
        if given := _private.new_epoch_iterator():
            _private.stop_reading_ahead(given["self"])
            for name in ("y", "sample_weight", "class_weight"):
                if given.get(name) is not None:
                    raise ValueError(
                        f"Keras would ignore {name}= for this loader: make labels and weights "
                        "the second and third items of its batches, with features or map()"
                    )
        return None if self._loader._options.repeat else len(self._loader)


def adapt(loader: Loader) -> Any:
    """What to pass to `fit`, `validation_data=`, `evaluate` or `predict` for this loader.

    Use the loader of Keras's back end, so that batches stay where they are.
    """
    if keras.backend.backend() == "tensorflow":
        if not hasattr(loader, "cardinality"):
            raise TypeError("Keras's back end is TensorFlow, so use a stoker.tensorflow.Loader")
        return loader
    return _Adapter(loader)

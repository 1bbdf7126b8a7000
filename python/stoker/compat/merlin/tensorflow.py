"""Merlin's loader for TensorFlow, and its callback for validation."""

import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

import stoker.tensorflow
from stoker import _core, _private
from stoker._features import Feature
from stoker.compat.merlin._loader import MerlinLoader
from stoker.tensorflow._iterators import Keras2Iterator

__all__ = ["KerasSequenceValidater", "Loader"]

# Merlin's import keeps TensorFlow from taking the whole GPU, and scripts rely on that. Unlike
# TensorFlow's functions, the variable goes along with whatever a script sets for itself.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def _without_missing_labels(batch: Any) -> Any:
    return batch[:1] if isinstance(batch, tuple) and len(batch) == 2 and batch[1] is None else batch


class Loader(MerlinLoader, stoker.tensorflow.Loader):
    """Yields `(inputs, labels)` as `tf.Tensor`s, and goes straight into `fit`."""

    def _has_gpu(self) -> bool:
        return bool(tf.config.get_visible_devices("GPU"))

    def _configure(self, options: _core.LoaderOptions, features: list[Feature]) -> _core.Export:
        export = super()._configure(options, features)
        options.widen = False  # Merlin delivers the files' types.
        return export

    def _describe(self, batch: Any, is_full: bool) -> Any:
        # Flat keys do not show which tensors are ragged, so no length is taken as fixed.
        return super()._describe(_without_missing_labels(batch), is_full=False)

    def _is_fitted_by_steps(self) -> bool:
        """Merlin starts over as needed, so `steps_per_epoch` never runs out of batches."""
        call = _private.find_keras_call()
        return call is not None and getattr(call.fitted_by_steps, "_native", None) is self._native

    def map(self, function: Callable[..., Any]) -> "Loader":
        # Keras applies class_weight this way, which must not outlast that one fit.
        target = self._view() if _private.find_keras_call() else self
        return MerlinLoader.map(target, function)

    @property
    def cardinality(self) -> int:
        return int(tf.data.INFINITE_CARDINALITY) if self._is_fitted_by_steps() else len(self)

    def __iter__(self) -> Any:
        call = _private.find_keras_call()
        if call is None:
            return super().__iter__()
        self.stop()
        view = self._view()
        if not self.label_names:
            view._maps = (*self._maps, _without_missing_labels)
        batches = view._one_epoch()
        self._keras_2_iterator, view._keras_2_iterator = view._keras_2_iterator, None
        self._spec = view._spec
        spans_epochs = self._epochs > 1 or self._is_fitted_by_steps()
        if spans_epochs and not call.is_probing and not call.is_keras_2:
            return Keras2Iterator(view)  # It goes from one epoch into the next.
        return batches

    @property
    def __next__(self) -> Any:  # type: ignore[override]
        if _private.keras_2_is_choosing_adapter():
            raise AttributeError("__next__")
        return super().__next__


class KerasSequenceValidater(tf.keras.callbacks.Callback):  # type: ignore[misc]
    """Adds what `evaluate` reports for a loader to each epoch's logs, as `val_<metric>`."""

    def __init__(self, dataloader: Any) -> None:
        super().__init__()
        self.dataloader = dataloader

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> dict[str, Any]:
        logs = {} if logs is None else logs
        results = self.model.evaluate(
            self.dataloader, steps=len(self.dataloader), verbose=0, return_dict=True
        )
        logs.update({f"val_{name}": value for name, value in results.items()})
        return logs

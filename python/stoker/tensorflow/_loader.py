"""A loader whose batches go to a strategy's replicas without passing through tf.data."""

import copy
import itertools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from stoker import _core, _private
from stoker._dataset import Dataset
from stoker._errors import Error
from stoker._sources import Source
from stoker.tensorflow._iterators import Iterator, Keras2Iterator, Keras3Iterator
from stoker.tensorflow._predict import ranges_in_turn
from stoker.tensorflow._prepare import require_prepared
from stoker.tensorflow._replicas import Replicas
from stoker.tensorflow._replicated import ReplicatedLoader

_IN_FUNCTION = (
    "a loader cannot be passed to a tf.function or looped over inside one: keep the loop in Python "
    "and pass each batch, or make the iterator outside and call next() on it inside"
)


def _active_strategy() -> Any:
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else None


def _replica_names(strategy: Any) -> tuple[int, tuple[str, ...]]:
    if strategy is None or strategy.num_replicas_in_sync == 1:
        return 1, ()
    return strategy.num_replicas_in_sync, tuple(strategy.extended.worker_devices)


class Loader(ReplicatedLoader, _private.distributed_dataset_class()):  # type: ignore[misc]
    """Streams a dataset as `tf.Tensor`s, with the arguments of `stoker.Loader` and one more.

    It goes straight into `fit`, `evaluate` and `predict`, and custom loops. With several local
    replicas, a batch holds per-replica values. `batch_size` and `memory` are for each replica, and
    `rank` and `world_size` count processes. int32 arrives as int64 unless `dtype` insists, since
    TensorFlow keeps int32 on the host.

    Args:
        strategy: Gives the devices and ranks. By default, the one in whose scope the loader is made
            or first used, or that of the Keras model that first uses it.
    """

    __module__ = "stoker.tensorflow"

    _ranks_advice = "use a MultiWorkerMirroredStrategy, or "

    def __init__(
        self,
        dataset: "Dataset | Source",
        batch_size: int,
        features: Any = None,
        *,
        strategy: Any = None,
        **options: Any,
    ) -> None:
        if strategy is not None and not isinstance(strategy, tf.distribute.Strategy):
            raise TypeError(f"strategy must be a tf.distribute.Strategy, not {strategy!r}")
        self._replicas = Replicas()
        self._replicas.strategy = strategy or _active_strategy()
        self._keras_2_iterator: Keras2Iterator | None = None
        _private.let_keras_2_count_steps(Loader)
        super().__init__(dataset, batch_size, features, **options)

    def map(self, function: Callable[[Any], Any]) -> "Loader":
        """A view of this loader that applies `function` to each replica's batch, on its device."""
        if _private.find_keras_call():  # It applies class_weight as it would to tf.data.
            return self._mapped(lambda batch: function(*batch))
        return super().map(function)

    def _mapped(self, function: Callable[[Any], Any]) -> "Loader":
        mapped = super()._mapped(function)
        mapped._spec = mapped._keras_2_iterator = None
        return mapped

    def prefetch(self, buffer_size: Any = None, name: str | None = None) -> "Loader":
        """Keras 3 calls it after applying class_weight. A loader prefetches anyway."""
        return self

    @property
    def cardinality(self) -> int:
        return int(tf.data.INFINITE_CARDINALITY) if self._options.repeat else len(self)

    def __iter__(self) -> Any:
        if tf.inside_function():
            raise Error(_IN_FUNCTION)
        ours = self._placed().strategy
        call = _private.find_keras_call()
        if call is None:
            return Iterator(self)
        if _replica_names(call.model.distribute_strategy) != _replica_names(ours):
            raise ValueError(
                "the loader and the model have different strategies: make the loader in the "
                "strategy's scope, or pass it strategy="
            )
        if call.method == "predict" and not call.is_probing and self._would_mix_predictions():
            view = self._in_dataset_order()
            if call.is_keras_2:
                return Keras2Iterator(view)
            return Keras3Iterator(view, call.model.steps_per_execution)
        if not call.is_probing:
            self._catch_up(*call.resumed_at(self._placed().size(), self._options.repeat))
        if call.is_keras_2:
            self._keras_2_iterator = self._keras_2_iterator or Keras2Iterator(self)
            return self._keras_2_iterator.restart()
        require_prepared(call.model, call.method)
        if call.is_probing:
            return itertools.repeat(self._replica_spec())
        return Keras3Iterator(self, call.model.steps_per_execution)

    def _would_mix_predictions(self) -> bool:
        """Each replica takes one stretch of the rows, and nothing says which row is which."""
        options = self._options
        is_ordered = not options.shuffle and not options.repeat
        is_numbered = any(isinstance(each, _core.RowIndex) for each in self._features)
        return is_ordered and not is_numbered and len(self._replicas.places) > 1 and len(self) > 0

    def _in_dataset_order(self) -> "Loader":
        """A loader for one pass, in which the replicas take batches in turn."""
        if self._ranks()[1] > 1:
            raise Error(
                "with several workers and several replicas on each, predict would not return the "
                "rows in order: add a RowIndex() feature, and have the model pass it through"
            )
        options, places = self._options, self._replicas.places
        view = copy.copy(self)
        view._replicas = replicas = Replicas()
        replicas.strategy, replicas.places = self._replicas.strategy, places
        shares = ranges_in_turn(len(self._dataset), self.batch_size, len(places), options.tail)
        for place, ranges in zip(places, shares, strict=True):
            options.placement = _core.Placement(place.ordinal, 0, 1)
            loader = _core.Loader.create(self._dataset._native, self._features, options)
            state = loader.state(0)
            state.position.ranges = ranges
            loader.load_state(state)
            replicas.loaders.append(loader)
        return view

    @property
    def _type_spec(self) -> Any:
        raise Error(_IN_FUNCTION)

    def reduce(self, initial_state: Any, reduce_func: Any) -> Any:
        raise Error(_IN_FUNCTION)

    def __repr__(self) -> str:
        return object.__repr__(self)

"""A loader whose batches go to a strategy's replicas without passing through tf.data."""

import copy
import itertools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from stoker import _core, _loader, _private
from stoker._dataset import Dataset
from stoker._errors import Error, OutOfMemoryError
from stoker._features import Feature
from stoker._lists import RaggedBatch
from stoker._sources import Source
from stoker.tensorflow import _devices
from stoker.tensorflow._iterators import Iterator, Keras2Iterator, Keras3Iterator
from stoker.tensorflow._predict import ranges_in_turn
from stoker.tensorflow._prepare import require_prepared
from stoker.tensorflow._replicas import Replicas

_PerReplica, _PerReplicaSpec = _private.per_replica_classes()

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


class Loader(_loader.Loader, _private.distributed_dataset_class()):  # type: ignore[misc]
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
        self._spec: Any = None
        self._keras_2_iterator: Keras2Iterator | None = None
        _private.let_keras_2_count_steps(Loader)
        super().__init__(dataset, batch_size, features, **options)

    def _choose_device(self, device: Any) -> tuple[str, int | None]:
        self._device = device
        first = _devices.local_replicas(self._replicas.strategy, device)[0]
        return first.kind.name, first.ordinal

    def _configure(self, options: _core.LoaderOptions, features: list[Feature]) -> _core.Export:
        options.widen = True
        return _core.Export.CAPSULE

    def _create(self, features: "list[_core.Feature]") -> Any:
        self._features = features
        named = None not in (self._placement.rank, self._placement.world_size)
        self._create_replicas(self._ranks() if named or self._replicas.strategy else (0, 1))
        return self._replicas

    def _create_replicas(self, ranks: tuple[int, int]) -> None:
        replicas, options = self._replicas, self._options
        places = _devices.local_replicas(replicas.strategy, self._device)
        loaders = []
        for number, place in enumerate(places, ranks[0] * len(places)):
            options.device = place.kind
            options.placement = _core.Placement(place.ordinal, number, ranks[1] * len(places))
            loaders.append(_core.Loader.create(self._dataset._native, self._features, options))
        replicas.places, replicas.loaders = places, loaders

    def _default_ranks(self) -> tuple[int, int] | None:
        ranks = _devices.process_ranks(self._replicas.strategy)
        return ranks if ranks[1] > 1 else None

    def _placed(self) -> Any:
        replicas = self._replicas
        if self._placement.is_settled:
            return replicas
        if replicas.strategy is None:
            call = _private.find_keras_call()
            theirs = call.model.distribute_strategy if call else tf.distribute.get_strategy()
            is_default = theirs is tf.distribute.get_strategy() and not tf.distribute.has_strategy()
            replicas.strategy = None if is_default else theirs
            try:
                if replicas.strategy is not None or self._ranks() != (0, 1):
                    epoch = self.epoch
                    self._create_replicas(self._ranks())
                    replicas.set_epoch(epoch)
            except BaseException:
                replicas.strategy = None
                raise
        self._placement.is_settled = True
        return replicas

    def _finish_on(self, replica: int, tensors: list[Any]) -> Any:
        with tf.device(self._replicas.places[replica].name):
            return self._finish(tensors)

    def _assemble(self, tensors: list[list[Any]]) -> Any:
        """Makes a batch of each replica's tensors."""
        if self._maps:
            return self._join([self._finish_on(*each) for each in enumerate(tensors)])
        if len(tensors) == 1:
            return self._finish(tensors[0])
        return self._finish([_PerReplica(values) for values in zip(*tensors, strict=True)])

    @staticmethod
    def _join(batches: list[Any]) -> Any:
        if len(batches) == 1:
            return batches[0]
        return tf.nest.map_structure(lambda *values: _PerReplica(values), *batches)

    def _peek(self, replica: int) -> list[Any]:
        native, gpu = self._placed().loaders[replica], self._replicas.places[replica].gpu
        try:
            capsules = native.peek(self._export, self._free_device_memory, gpu)
        except OutOfMemoryError as error:
            raise _devices.with_memory_advice(error) from None
        if capsules is None:
            raise Error("there is no batch to peek at: the epoch is empty")
        return _private.capsule_importer()(capsules)

    def peek(self) -> Any:
        return self._assemble([self._peek(i) for i in range(len(self._placed().loaders))])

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

    def _replica_spec(self) -> Any:
        if self._spec is None:
            with tf.init_scope():
                batch = self._finish_on(0, self._peek(0))
            self._spec = self._describe(batch, self._options.tail != _core.Tail.short)
        return self._spec

    def _describe(self, batch: Any, is_full: bool) -> Any:
        def describe(tensor: Any, ragged: bool) -> Any:
            shape = tensor.shape.as_list()
            if shape and (ragged or not is_full or shape[0] != self.batch_size):
                shape[0] = None
            return tf.TensorSpec(shape, tensor.dtype)

        ragged = {id(tensor) for tensor in _ragged_tensors(batch)}
        return tf.nest.map_structure(lambda t: describe(t, id(t) in ragged), batch)

    @property
    def element_spec(self) -> Any:
        """The shapes and types of a batch. The first to ask pays for a `peek()`."""
        spec, count = self._replica_spec(), len(self._replicas.places)
        if count == 1:
            return spec
        return tf.nest.map_structure(lambda leaf: _PerReplicaSpec(*[leaf] * count), spec)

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


def _ragged_tensors(batch: Any) -> list[Any]:
    if isinstance(batch, RaggedBatch):
        return list(tf.nest.flatten(batch))
    if isinstance(batch, dict):
        batch = list(batch.values())
    parts = batch if isinstance(batch, list | tuple) else ()
    return [tensor for part in parts for tensor in _ragged_tensors(part)]

"""Steps for Keras 3 that work on several workers, and with XLA on several replicas."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import tensorflow as tf

from stoker import _private
from stoker._errors import Error

_Model = TypeVar("_Model")
_Step = Callable[[Any], Any]


class _Execution:
    """Takes the place of a model's `train_function` or `test_function`."""

    def __init__(self, model: Any, replica_step: _Step) -> None:
        strategy = model.distribute_strategy

        # Keras reduces these logs across replicas, which is what fails across workers. An epoch's
        # figures do not come from them, but from the metrics of all replicas.
        def step(batch: Any) -> Any:
            # Given a `tf.function` itself, a strategy would compile all its replicas as one.
            logs = strategy.run(lambda part: replica_step(part), args=(batch,))
            return strategy.experimental_local_results(logs)[0]

        self._step = step if model.run_eagerly else _graph(step, jit_compile=False)
        self._steps = model.steps_per_execution

    def __call__(self, batches: Iterator[Any]) -> Any:
        logs = self._step(next(batches))
        for _, batch in zip(range(self._steps - 1), batches, strict=False):
            logs = self._step(batch)
        return logs


def _graph(function: Callable[..., Any], jit_compile: bool) -> Callable[..., Any]:
    graph: Callable[..., Any] = tf.function(
        function, reduce_retracing=True, jit_compile=jit_compile
    )
    return graph


def _split_train_step(model: Any) -> _Step:
    """XLA compiles the step up to its gradients. Summing and applying those stay outside it."""
    optimizer = model.optimizer
    applied_to: list[Any] = []

    def compute_gradients(batch: Any) -> Any:
        gradients = []
        applied_to.clear()

        def record(grads: Any, trainable_variables: Any = None) -> None:
            gradients.append(list(grads))
            applied_to.append(trainable_variables)

        object.__setattr__(optimizer, "apply", record)
        try:
            logs = model.train_step(batch)
        finally:
            object.__delattr__(optimizer, "apply")
        return gradients, logs

    compiled = _graph(compute_gradients, jit_compile=True)

    def step(batch: Any) -> Any:
        gradients, logs = compiled(batch)
        for grads, variables in zip(gradients, applied_to, strict=True):
            optimizer.apply(grads, variables)
        return logs

    return step


def _has_several_workers(strategy: Any) -> bool:
    replicas: int = strategy.num_replicas_in_sync
    return replicas > 1 and replicas > len(strategy.extended.worker_devices)


def _needs_split_xla(model: Any) -> bool:
    """Keras compiles the whole of `strategy.run` as one program, for the default device."""
    strategy = model.distribute_strategy
    if not _private.asked_for_xla(model):
        return False
    if strategy.num_replicas_in_sync > 1:
        return True
    if not isinstance(strategy, tf.distribute.OneDeviceStrategy | tf.distribute.MirroredStrategy):
        return False
    device = tf.DeviceSpec.from_string(strategy.extended.worker_devices[0])
    default_type = "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
    return (device.device_type, device.device_index or 0) != (default_type, 0)


def prepare(model: _Model) -> _Model:
    """Lets Keras 3 `fit` and `evaluate` on several workers, or with XLA under a strategy.

    Call it after each `compile`. Where stock Keras needs no help it does nothing. The logs of
    single steps become those of the first local replica; those of epochs still cover all replicas.
    """
    keras_model: Any = model
    if _private.is_keras_2(model):
        return model
    if not keras_model.compiled:
        raise ValueError("call prepare(model) after model.compile()")
    splits = _needs_split_xla(model)
    if not splits and not _has_several_workers(keras_model.distribute_strategy):
        return model
    train_step, test_step = keras_model.train_step, keras_model.test_step
    if splits:
        train_step, test_step = _split_train_step(model), _graph(test_step, jit_compile=True)
    keras_model.train_function = _Execution(model, train_step)
    keras_model.test_function = _Execution(model, test_step)
    return model


def require_prepared(model: Any, method: str) -> None:
    if method == "predict" or isinstance(model.test_function, _Execution):
        return
    advice = "call stoker.tensorflow.prepare(model) after model.compile()"
    if _has_several_workers(model.distribute_strategy):
        raise Error(f"Keras 3 cannot {method} on several workers by itself: {advice}")
    if not _needs_split_xla(model):
        return
    if model.jit_compile:
        raise Error(f"Keras 3 cannot use XLA under this strategy by itself: {advice}")
    warnings.warn(
        f"Keras has turned XLA off under this strategy. To keep it, {advice}", stacklevel=1
    )

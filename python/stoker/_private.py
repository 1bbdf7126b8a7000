"""Every private name of Keras and TensorFlow that Stoker relies on. Tests check each of them."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from stoker._callers import find_caller

#: Keras 2 is `tf_keras`, or `keras` itself up to TensorFlow 2.15.
_KERAS_2_ENGINES = ("tf_keras.src.engine.", "keras.src.engine.")
_KERAS_2_ADAPTERS = tuple(engine + "data_adapter" for engine in _KERAS_2_ENGINES)


@dataclass(frozen=True)
class KerasCall:
    """A call of `fit`, `evaluate` or `predict` that is under way on this thread."""

    model: Any
    method: str
    is_keras_2: bool
    #: Keras 3 wants a batch only for its shapes, and will throw it away.
    is_probing: bool
    #: The training data, if this is a `fit` with `steps_per_epoch`.
    fitted_by_steps: Any = None
    #: The method's local variables.
    variables: Mapping[str, Any] = field(default_factory=dict)

    def resumed_at(self, steps: int, repeats: bool) -> tuple[int, int]:
        """The epoch and step at which a `fit` starts, for a loader with `steps` in an epoch."""
        if self.method != "fit" or steps == 0:
            return 0, 0
        each = int(self.variables.get("steps_per_epoch") or 0)
        if self.is_keras_2:
            handler = self.variables.get("data_handler")
            epoch, step = (getattr(handler, f"_initial_{name}", 0) for name in ("epoch", "step"))
            return divmod(int(epoch) * (each if each > 0 else steps) + int(step), steps)
        epoch = int(self.variables.get("initial_epoch", 0))
        if each <= 0:
            return epoch, 0
        each += -each % int(self.model.steps_per_execution)
        if repeats:
            return divmod(epoch * each, steps)
        # The epoch of Keras's that reaches the loader's end is cut short.
        epoch, part = divmod(epoch, -(-steps // each))
        return epoch, part * each


def is_keras_2(model: Any) -> bool:
    return any(cls.__module__.startswith(_KERAS_2_ENGINES) for cls in type(model).__mro__)


def find_keras_call() -> KerasCall | None:
    """Keras tells its input nothing of the model or of why it iterates, so the stack must."""
    frame: Any = sys._getframe(1)
    is_probing = False
    while frame is not None:
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if module.partition(".")[0] in ("keras", "tf_keras"):
            is_probing |= name in ("_maybe_symbolic_build", "_symbolic_build")
            if name in ("fit", "evaluate", "predict"):
                given = frame.f_locals
                by_steps = given.get("x") if given.get("steps_per_epoch") else None
                model = given["self"]
                return KerasCall(model, name, is_keras_2(model), is_probing, by_steps, given)
            if name.startswith("on_"):
                return None  # A callback iterates for itself.
        frame = frame.f_back
    return None


def keras_2_is_choosing_adapter() -> bool:
    """For a property to ask. Keras 2 refuses a dataset that has `__next__`, as generators do."""
    return sys._getframe(2).f_globals.get("__name__") in _KERAS_2_ADAPTERS


def let_keras_2_count_steps(loader_class: Any) -> None:
    """It takes a distributed dataset to have no length, and has no way to be told of one."""
    for name in _KERAS_2_ADAPTERS:
        if name in sys.modules:
            _add_keras_2_adapter(sys.modules[name], loader_class)


@cache
def _add_keras_2_adapter(module: Any, loader_class: Any) -> None:
    class CountingAdapter(module.DatasetAdapter):  # type: ignore[misc]
        def __init__(self, x: Any, y: Any = None, steps: int | None = None, **rest: Any) -> None:
            is_counted = steps is None and isinstance(x, loader_class) and x.cardinality >= 0
            self._size = len(x) if is_counted else None
            super().__init__(x, y, steps=self._size if is_counted else steps, **rest)

        def get_size(self) -> int | None:
            return self._size

    module.ALL_ADAPTER_CLS[:] = [
        CountingAdapter if each is module.DatasetAdapter else each
        for each in module.ALL_ADAPTER_CLS
    ]


def is_in_dataset_fn() -> bool:
    """Whether a strategy's `distribute_datasets_from_function` is calling the user's function."""
    module = "tensorflow.python.distribute.input_lib"
    return find_caller(module, "_create_datasets_from_function_with_input_context") is not None


def new_epoch_iterator() -> dict[str, Any] | None:
    """The arguments of the `EpochIterator` that Keras 3 is making for an adapter, if it is."""
    frame = find_caller("keras.src.trainers.epoch_iterator", "__init__")
    return frame and frame.f_locals


def stop_reading_ahead(epoch_iterator: Any) -> None:
    """Keras on JAX takes a batch early, to upload it during a step. A loader's needs no upload."""
    # The second is its name in Keras 3.10, where it takes two.
    epoch_iterator._one_batch_ahead_iterator = epoch_iterator._prefetch_numpy_iterator = iter


def end_epoch_early() -> None:
    """Keras on PyTorch fails if a resumed epoch, being short, ends within an execution's steps."""
    if frame := find_caller("keras.src.trainers.epoch_iterator", "__next__"):
        epoch_iterator = frame.f_locals["self"]
        epoch_iterator._steps_seen = epoch_iterator._num_batches or epoch_iterator._steps_seen


def asked_for_xla(model: Any) -> bool:
    """Keras 3.16 turns `jit_compile` off under several replicas, but remembers the request."""
    from keras.src.trainers.trainer import model_supports_jit

    asked = model._compile_config.config["jit_compile"] and model_supports_jit(model)
    return bool(model.jit_compile or asked)


def distributed_dataset_class() -> Any:
    """Keras takes this class's subclasses as they are, but not those of the public interface."""
    from tensorflow.python.distribute.input_lib import DistributedDataset

    return DistributedDataset


def per_replica_classes() -> tuple[Any, Any]:
    """For values and for specs. The public way to make the first takes about 90 us a batch."""
    from tensorflow.python.distribute.values import PerReplica, PerReplicaSpec

    return PerReplica, PerReplicaSpec


def capsule_importer() -> Callable[[list[Any]], list[Any]]:
    """Starts TensorFlow, and gives `from_dlpack` for a list, without its Python layers."""
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.eager import context
    from tensorflow.python.framework.tensor_shape import TensorShape

    context.ensure_initialized()
    import_one, handle = pywrap_tfe.TFE_FromDlpackCapsule, context.context()._handle
    shared_shape = lru_cache(TensorShape)

    def import_capsules(capsules: list[Any]) -> list[Any]:
        tensors = []
        for capsule in capsules:
            tensor = import_one(capsule, handle)
            # A `tf.function` asks for the shape, which is slower to make than the tensor is.
            tensor._tensor_shape = shared_shape(tensor._shape_tuple())
            tensors.append(tensor)
        return tensors

    return import_capsules


def open_graphs() -> Any:
    """Its `stack` is empty unless this thread builds a graph. Quicker than `inside_function`."""
    from tensorflow.python.framework import ops

    return ops._default_graph_stack


def generator_adapter_class() -> Any:
    """Keras 3 takes instances as they are, and calls their `generator()` for each pass."""
    from keras.src.trainers.data_adapters.generator_data_adapter import GeneratorDataAdapter

    return GeneratorDataAdapter

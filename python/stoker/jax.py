"""The loader for JAX."""

import threading
from typing import Any

import jax
import jax.dlpack

from stoker import _arguments, _captures, _core, _loader
from stoker._dataset import Dataset
from stoker._errors import Error
from stoker._features import Feature
from stoker._sources import Source

__all__ = ["Loader"]


def _default_device() -> Any:
    chosen = jax.config.jax_default_device
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)[0]
    return chosen


def _find_device(name: Any) -> Any:
    kind, index = _arguments.device(name)
    try:
        devices = jax.local_devices(backend=kind)
    except RuntimeError as error:
        raise Error(f"cannot use CUDA: {_core.cuda_obstacle() or 'JAX finds no GPU'}") from error
    for device in devices:
        if index in (None, device.local_hardware_id):
            return device
    raise Error(f"cannot use {name}: JAX's devices in this process are {devices}")


class Loader(_loader.Loader):
    """Streams a dataset as `jax.Array`s, with the arguments of `stoker.Loader` and one more.

    By default the device is JAX's, and the ranks are its processes. Unless `jax_enable_x64` is
    set, 64-bit types arrive as 32-bit ones, and a value that does not fit is an error.

    Args:
        sharding: Lays each batch out over devices. With several processes, the result is a global
            array of `batch_size` rows from each.
    """

    _ranks_advice = "call jax.distributed.initialize() before making the loader, or "

    def __init__(
        self,
        dataset: "Dataset | Source",
        batch_size: int,
        features: Any = None,
        *,
        sharding: jax.sharding.Sharding | None = None,
        **options: Any,
    ) -> None:
        if sharding is not None and not isinstance(sharding, jax.sharding.Sharding):
            raise TypeError(f"sharding must be a jax.sharding.Sharding, not {sharding!r}")
        self._sharding = sharding
        super().__init__(dataset, batch_size, features, **options)
        if sharding is not None and self._tensor_counts:
            raise ValueError("a ragged feature cannot be sharded by rows: use Padded")
        if sharding is not None:
            self._check_sharding(sharding)

    def _choose_device(self, device: Any) -> tuple[str, int | None]:
        if device is None and self._sharding is not None:
            device = min(self._sharding.addressable_devices, key=lambda each: each.id)
        elif device is None:
            device = _default_device()
        elif not isinstance(device, jax.Device):
            device = _find_device(device)
        self._device = device
        if device.platform in ("gpu", "cuda"):
            self._arrives_in_place = True
            return "cuda", device.local_hardware_id
        self._arrives_in_place = device == jax.local_devices(backend="cpu")[0]
        return "cpu", None

    def _configure(self, options: _core.LoaderOptions, features: list[Feature]) -> _core.Export:
        options.narrow = not jax.config.jax_enable_x64
        return _core.Export.ARRAY

    def _default_ranks(self) -> tuple[int, int] | None:
        return (jax.process_index(), jax.process_count()) if jax.process_count() > 1 else None

    def _check_sharding(self, sharding: jax.sharding.Sharding) -> None:
        ranks = 1 if sharding.is_fully_addressable else self._ranks()[1]
        self._row_ranges(sharding, self.batch_size, ranks)
        left_over = len(self.dataset) % (self.batch_size * self._ranks()[1])
        if left_over == 0 or self._options.tail != _core.Tail.short:
            return
        advice = "pass drop_last=True, or pad_last=True with a RowMask"
        if self._ranks()[1] > 1:
            raise ValueError(f"a sharded batch must be full on every rank: {advice}")
        try:
            self._row_ranges(sharding, left_over, ranks)
        except ValueError as error:
            message = f"the last batch, of {left_over} rows, cannot be sharded: {advice}"
            raise ValueError(message) from error

    @staticmethod
    def _row_ranges(sharding: jax.sharding.Sharding, rows: int, ranks: int) -> list[range]:
        """The parts of the global batch that this process's devices hold, in order."""
        shape = (rows * ranks,)
        if isinstance(sharding, jax.sharding.NamedSharding):
            sharding = sharding.update(spec=jax.sharding.PartitionSpec(*tuple(sharding.spec)[:1]))
        sharding.shard_shape(shape)
        indices = sharding.addressable_devices_indices_map(shape).values()
        parts = {range(*index[0].indices(shape[0])) for index in indices if index}
        if sum(map(len, parts)) != rows:
            raise ValueError(
                "the sharding must give each process its own, equal part of the rows; if processes "
                "share rows, pass their part's number as rank=, and the parts as world_size="
            )
        return sorted(parts, key=lambda part: part.start)

    def _shard(self, array: jax.Array, sharding: jax.sharding.Sharding) -> jax.Array:
        if sharding.is_fully_addressable:
            sharded: jax.Array = jax.device_put(array, sharding)
            return sharded
        ranks = self._ranks()[1]
        shape = (len(array) * ranks, *array.shape[1:])
        starts = [part.start for part in self._row_ranges(sharding, len(array), ranks)]
        rows = len(array) // len(starts)
        shards = []
        for device, index in sharding.addressable_devices_indices_map(shape).items():
            assert index is not None
            first = starts.index(index[0].start or 0) * rows
            shards.append(jax.device_put(array[(slice(first, first + rows), *index[1:])], device))
        return jax.make_array_from_single_device_arrays(shape, sharding, shards)

    def _convert(self, tensors: list[Any]) -> list[Any]:
        is_on_gpu = self._options.device == _core.DeviceKind.cuda
        if is_on_gpu and threading.current_thread() is not threading.main_thread():
            # XLA captures graphs unasked as it launches a step, which the main thread may be doing.
            _captures.expect_at_any_time()
        arrays = [jax.dlpack.from_dlpack(tensor) for tensor in tensors]
        if self._sharding is not None:
            return [self._shard(array, self._sharding) for array in arrays]
        return arrays if self._arrives_in_place else list(jax.device_put(arrays, self._device))

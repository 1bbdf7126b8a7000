"""Merlin's loader for JAX."""

import jax

import stoker.jax
from stoker.compat.merlin._loader import MerlinLoader

__all__ = ["Loader"]


class Loader(MerlinLoader, stoker.jax.Loader):
    """Yields `(inputs, labels)` as `jax.Array`s."""

    def _has_gpu(self) -> bool:
        return bool(jax.default_backend() == "gpu")

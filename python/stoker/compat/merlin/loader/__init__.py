"""The loaders, under the older name that Merlin keeps for `dataloader`."""

from stoker.compat._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, ["jax", "tensorflow", "torch"])

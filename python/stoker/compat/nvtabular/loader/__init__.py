"""The loaders, where NVTabular has them."""

from stoker.compat._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, ["tensorflow", "torch"])

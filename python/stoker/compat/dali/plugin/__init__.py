"""What runs a pipeline for a framework."""

from stoker.compat._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, ["base_iterator", "pytorch", "tf"])

"""The interfaces of NVTabular, Merlin and DALI, for scripts that were written against them."""

from stoker.compat._lazy import lazy_attributes
from stoker.compat._unsupported import UnsupportedError

__all__ = ["UnsupportedError"]

__getattr__ = lazy_attributes(__name__, ["dali", "merlin", "nvtabular"])

"""NVTabular's `Dataset` and loaders."""

from stoker.compat._lazy import lazy_attributes
from stoker.compat.merlin import ColumnSchema, Dataset, Schema

__all__ = ["ColumnSchema", "Dataset", "Schema"]

__getattr__ = lazy_attributes(
    __name__,
    ["io", "loader"],
    {
        "DLDataLoader": "loader.torch",
        "TorchAsyncItr": "loader.torch",
        "KerasSequenceLoader": "loader.tensorflow",
        "KerasSequenceValidater": "loader.tensorflow",
    },
)

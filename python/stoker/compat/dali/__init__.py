"""DALI's pipelines for classification, translated into Stoker's features."""

from stoker.compat._lazy import lazy_attributes
from stoker.compat.dali import fn, pipeline, plugin, tfrecord, types
from stoker.compat.dali.pipeline import Pipeline, pipeline_def

__all__ = ["Pipeline", "fn", "pipeline", "pipeline_def", "plugin", "tfrecord", "types"]

__getattr__ = lazy_attributes(
    __name__,
    [],
    {
        "DALIClassificationIterator": "plugin.pytorch",
        "DALIDataset": "plugin.tf",
        "DALIGenericIterator": "plugin.pytorch",
        "LastBatchPolicy": "plugin.base_iterator",
    },
)

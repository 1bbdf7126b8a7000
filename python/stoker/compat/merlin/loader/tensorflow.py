from stoker.compat.merlin.tensorflow import KerasSequenceValidater, Loader

__all__ = ["KerasSequenceValidater", "Loader"]

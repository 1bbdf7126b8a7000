from stoker.compat.merlin.torch import DLDataLoader, Loader

__all__ = ["DLDataLoader", "Loader"]

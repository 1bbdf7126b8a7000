from stoker.compat.merlin.io import Dataset

__all__ = ["Dataset"]

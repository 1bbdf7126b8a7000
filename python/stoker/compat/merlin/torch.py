"""Merlin's loader for PyTorch."""

from typing import Any

import torch

import stoker.torch
from stoker.compat.merlin._loader import MerlinLoader

__all__ = ["DLDataLoader", "Loader"]


class Loader(MerlinLoader, stoker.torch.Loader):
    """Yields `(inputs, labels)` as `torch.Tensor`s."""

    def _has_gpu(self) -> bool:
        return torch.cuda.is_available()


class DLDataLoader(torch.utils.data.DataLoader[Any]):
    """A `DataLoader` with the two members that fastai looks for."""

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def __len__(self) -> int:
        return len(self.dataset)  # type: ignore[arg-type]

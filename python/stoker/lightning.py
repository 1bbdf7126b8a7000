"""Resuming a PyTorch Lightning run at another world size or batch size."""

from typing import Any

from lightning.pytorch import Callback

from stoker._trainers.lightning import align_resumed_epoch
from stoker.torch import Loader

__all__ = ["ElasticResume"]


class ElasticResume(Callback):  # type: ignore[misc]
    """Corrects Lightning's count of a resumed epoch's batches as training starts.

    A loader does so by itself, just before the epoch. With this callback, the `on_train_start` of
    later ones sees the corrected count too, and a wrapper around the loader is refused at once.
    """

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        loader = trainer.train_dataloader
        if not isinstance(loader, Loader):
            raise TypeError(
                "ElasticResume needs train_dataloader to be one stoker.torch.Loader, "
                f"not a {type(loader).__name__}"
            )
        align_resumed_epoch(trainer, loader)

"""Logistic regression with PyTorch Lightning, which resumes mid-epoch on any number of devices.

python examples/lightning_ddp.py data/ checkpoints/ --devices=4

The data is a table with a `label` of 0 or 1, and other columns of numbers.
"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import stoker
import stoker.torch


class Regression(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(inputs, 1)

    def training_step(self, batch: Any) -> torch.Tensor:
        x, y = batch
        return torch.nn.functional.binary_cross_entropy_with_logits(self.linear(x).squeeze(1), y)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adagrad(self.parameters(), lr=0.5)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("checkpoints", type=Path, help="a folder that every rank can read")
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--batch-size", type=int, default=8192)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--save-every", type=int, default=1000, help="steps")
    options = parser.parse_args()

    dataset = stoker.Dataset(options.data)
    inputs = [name for name in dataset.schema if name != "label"]
    features = (stoker.Stack(inputs, dtype="float32"), stoker.Column("label", dtype="float32"))
    # It finds its rank and GPU at first use, by when the trainer has chosen them.
    loader = stoker.torch.Loader(dataset, options.batch_size, features, shuffle=True, fill=0)

    saver = ModelCheckpoint(
        options.checkpoints,
        "latest",
        every_n_train_steps=options.save_every,
        enable_version_counter=False,
    )
    trainer = lightning.Trainer(
        devices=options.devices,
        max_epochs=options.epochs,
        callbacks=[saver],
        logger=False,
    )
    latest = options.checkpoints / "latest.ckpt"
    lightning.seed_everything(0)
    # With no DataLoader around it, Lightning keeps the loader's state in its checkpoints.
    trainer.fit(Regression(len(inputs)), loader, ckpt_path=latest if latest.exists() else None)


if __name__ == "__main__":
    main()

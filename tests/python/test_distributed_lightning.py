"""PyTorch Lightning. It is slow to import, so only the processes that train do so."""

import importlib.util
import os
import signal

import pytest

import stoker
from jobs import Record, launch, rows_of, run_example, write_clicks

if importlib.util.find_spec("lightning") is None:
    pytest.skip("needs Lightning", allow_module_level=True)
import torch

import stoker.torch


def test_the_example_resumes_exactly_and_on_more_ranks(write, tmp_path):
    data = write_clicks(write, 300, 401)

    def train(name, devices, folder, *kill):
        record = Record(tmp_path / f"record-{name}", *kill)
        options = (f"--devices={devices}", "--batch-size=32", "--epochs=2", "--save-every=2")
        codes = launch(devices, run_example, record, "lightning_ddp.py", data, folder, *options)
        assert codes[-1] == (-signal.SIGKILL if kill else 0)
        return record.ranks()

    whole = train("whole", 2, tmp_path / "whole")
    assert rows_of(whole, slice(11)) == rows_of(whole, slice(11, None)) == list(range(701))
    first = train("first", 2, tmp_path / "parts", 1, 7)
    second = train("second", 2, tmp_path / "parts", 1, 11)
    assert [a[:6] + b[:10] for a, b in zip(first, second, strict=True)] == [
        batches[:16] for batches in whole
    ]
    third = train("third", 3, tmp_path / "parts")
    assert rows_of(third) == rows_of(whole, slice(16, None))


def fit(folder, batch_size, *, resume=None, saver=None, elastic=False, prepare=None, **options):
    """Three epochs. Returns each epoch's batches, and the epochs that were validated."""
    import lightning

    from stoker.lightning import ElasticResume

    epochs, validated = [[], [], []], set()
    counts_steps = options.pop("counts_steps", False)

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(()))

        def training_step(self, ids):
            epochs[self.current_epoch].append(ids.tolist())
            return self.weight * 1

        def validation_step(self, ids):
            validated.add(self.current_epoch)

        def configure_model(self):
            """A model-parallel strategy requires it."""

        def configure_optimizers(self):
            if counts_steps:  # As for a schedule. Lightning then sets the loader up early.
                assert self.trainer.estimated_stepping_batches > 0
            return torch.optim.SGD(self.parameters())

    callbacks = [ElasticResume()] if elastic else []
    if saver is not None:
        callbacks += [lightning.pytorch.callbacks.ModelCheckpoint(save_top_k=-1, **saver)]
    trainer = lightning.Trainer(
        max_epochs=3,
        callbacks=callbacks,
        enable_checkpointing=saver is not None,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        logger=False,
        **options,
    )
    loader = stoker.torch.Loader(folder, batch_size, "id", shuffle=True)
    validation = stoker.torch.Loader(folder, 100, "id")
    trainer.fit(Model(), prepare(loader) if prepare else loader, validation, ckpt_path=resume)
    return epochs, validated


def flat(epochs):
    return [[row for batch in batches for row in batch] for batches in epochs]


def check_every_checkpoint(folder, saved, saver, options):
    whole, _ = fit(folder, 6, saver={"dirpath": saved, "filename": "{step}", **saver}, **options)
    assert flat(whole) == flat(map(list, [stoker.Loader(folder, 6, "id", shuffle=True)] * 3))
    checkpoints = {int(path.stem.removeprefix("step=")): path for path in saved.iterdir()}
    assert {4, 8} <= checkpoints.keys()
    for step in checkpoints.keys() & range(9):
        rest = [batches[max(step - 4 * epoch, 0) :] for epoch, batches in enumerate(whole)]
        assert fit(folder, 6, resume=checkpoints[step], **options)[0] == rest, step
        # Another batch size changes the count of steps just as another world size does.
        for size in (3, 6, 12):
            ways = {"elastic": size == 6, "counts_steps": size == 12 and step % 2}
            epochs, validated = fit(folder, size, resume=checkpoints[step], **ways, **options)
            assert flat(epochs) == flat(rest), (step, size)
            assert validated >= {epoch for epoch in range(3) if rest[epoch]}, (step, size)


@pytest.mark.parametrize(
    ("saver", "options"),
    [
        pytest.param({"every_n_train_steps": 1}, {}, id="after_a_step"),
        pytest.param({}, {}, id="after_an_epoch"),
        pytest.param({}, {"val_check_interval": 0.5}, id="after_a_validation"),
        pytest.param({"every_n_train_steps": 1}, {"max_steps": 100}, id="with_max_steps"),
    ],
)
def test_every_checkpoint_resumes_with_the_rows_left(numbered, tmp_path, saver, options):
    assert launch(1, check_every_checkpoint, numbered(23), tmp_path / "saved", saver, options) == [
        0
    ]


def check_unusual_loaders(folder):
    reference = stoker.Loader(folder, 6, "id", shuffle=True)
    orders = flat(map(list, [reference] * 5))
    assert flat(fit(folder, 23)[0]) == orders[:3]  # One batch would otherwise be only a look.

    def from_epoch_2(loader):
        reference.set_epoch(2)
        loader.load_state_dict(reference.state_dict())
        return loader

    assert flat(fit(folder, 6, prepare=from_epoch_2)[0]) == orders[2:]
    assert flat(fit(folder, 6, overfit_batches=2)[0]) == [order[:12] for order in orders[:3]]
    saver = {"dirpath": folder.parent / "saved", "filename": "{step}", "every_n_train_steps": 2}
    cut_short, _ = fit(folder, 6, saver=saver, limit_train_batches=2)
    resumed, _ = fit(folder, 6, resume=saver["dirpath"] / "step=2.ckpt", limit_train_batches=2)
    assert resumed == [[], *cut_short[1:]]
    with pytest.raises(TypeError, match="not a DataLoader"):
        fit(folder, 6, elastic=True, prepare=lambda each: torch.utils.data.DataLoader(each, None))

    saver = {"dirpath": folder.parent / "wrapped", "filename": "{step}", "every_n_train_steps": 2}
    wrapped = {"prepare": lambda each: torch.utils.data.DataLoader(each, None)}
    fit(folder, 6, saver=saver, **wrapped)
    with pytest.raises(stoker.Error, match="give the trainer the loader itself"):
        fit(folder, 6, resume=saver["dirpath"] / "step=2.ckpt", **wrapped)
    resumed, _ = fit(folder, 6, resume=saver["dirpath"] / "step=4.ckpt", **wrapped)
    assert flat(resumed) == [[], *orders[1:3]]
    fit(folder, 6, saver=saver | {"every_n_train_steps": None, "filename": "{epoch}"}, **wrapped)
    resumed, _ = fit(folder, 6, resume=saver["dirpath"] / "epoch=1.ckpt", **wrapped)
    assert flat(resumed) == [[], [], orders[2]]

    class Lengthless:
        def __init__(self, loader):
            self.loader = loader
            self.state_dict, self.load_state_dict = loader.state_dict, loader.load_state_dict

        def __iter__(self):
            return iter(self.loader)

    with pytest.raises(stoker.Error, match="Lightning reads ahead"):
        fit(folder, 6, saver=saver, prepare=Lengthless)


def test_short_epochs_states_loaded_by_hand_and_wrappers(numbered):
    assert launch(1, check_unusual_loaders, numbered(23)) == [0]


def check_model_parallel(folder):
    import lightning

    rank = int(os.environ["RANK"])

    def share(**ranks):
        return stoker.Loader(folder, 6, "id", shuffle=True, **ranks)

    pair = {"rank": rank // 2, "world_size": 2}
    sizes = {"data_parallel_size": 2, "tensor_parallel_size": 2}
    strategy = lightning.pytorch.strategies.ModelParallelStrategy(**sizes)
    epochs, _ = fit(folder, 6, strategy=strategy, devices=4, accelerator="cpu")
    assert flat(epochs) == flat(map(list, [share(**pair)] * 3))

    by_hand = strategy.device_mesh["tensor_parallel"]
    for group in (by_hand, by_hand.get_group()):
        loader = stoker.torch.Loader(folder, 6, "id", shuffle=True, group=group)
        assert flat([loader]) == flat([share(rank=rank % 2, world_size=2)])
    with pytest.raises(TypeError, match="one-dimensional"):
        stoker.torch.Loader(folder, 6, group=strategy.device_mesh)
    with pytest.raises(ValueError, match="either group"):
        stoker.torch.Loader(folder, 6, group=by_hand, rank=0)
    with pytest.raises(ValueError, match="process group is 4"):
        share()

    alone, _ = fit(folder, 6, devices=1)  # As when one rank goes on to test the model.
    assert flat(alone) == flat(map(list, [share(world_size=1)] * 3))

    strategy = lightning.fabric.strategies.ModelParallelStrategy(lambda model, _: model, **sizes)
    lightning.Fabric(accelerator="cpu", strategy=strategy, devices=4).launch()
    assert flat([stoker.torch.Loader(folder, 6, "id", shuffle=True)]) == flat([share(**pair)])


def test_ranks_that_share_a_model_get_the_same_rows(numbered):
    assert launch(4, check_model_parallel, numbered(23)) == [0] * 4

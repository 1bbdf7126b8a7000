"""Hugging Face's Trainer. It is slow to import, so only the processes that train do so."""

import importlib.util
import itertools
import os

import numpy as np
import pyarrow as pa
import pytest

import stoker
from jobs import launch

if importlib.util.find_spec("transformers") is None:
    pytest.skip("needs transformers", allow_module_level=True)
import torch

import stoker.torch

ROWS = 41  # On two ranks at 4 a batch, the last two steps are both uneven.


def make_loader(rows=ROWS, batch_size=4, device="cpu", **options):
    table = pa.table({"id": np.arange(rows), "label": np.arange(rows) % 3})
    features = {"id": "id", "label": "label", "unused": stoker.RowMask()}
    return stoker.torch.Loader(table, batch_size, features, device=device, **options)


class Model(torch.nn.Module):
    """Its evaluation loss is the mean id, and its predictions are the ids."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.seen = []

    def forward(self, id, labels):
        if not self.training:
            return {"loss": id.double().mean(), "logits": id}
        self.seen.append(id.tolist())
        noise = torch.rand((), device=id.device)
        return {"loss": (self.weight * id / ROWS - noise).square().mean()}


def make_trainer(folder, train=None, valid=None, *, kind=None, given=None, **options):
    import transformers

    import stoker.huggingface

    defaults = {"use_cpu": True, "num_train_epochs": 2, "save_strategy": "no", "learning_rate": 0.1}
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        defaults["ddp_backend"] = "gloo"
    arguments = transformers.TrainingArguments(
        str(folder), report_to=[], disable_tqdm=True, **defaults | options
    )
    kind = kind or stoker.huggingface.Trainer
    trainer = kind(Model(), arguments, train_dataset=train, eval_dataset=valid, **given or {})
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def train(folder, loader, resume=None, **options):
    trainer = make_trainer(folder, loader, **options)
    trainer.train(resume and str(resume))
    trainer.accelerator.wait_for_everyone()
    return trainer


def everyones_rows(batches):
    ranks = [batches]
    if torch.distributed.is_initialized():
        ranks *= torch.distributed.get_world_size()
        torch.distributed.all_gather_object(ranks, batches)
    return sorted(row for rank in ranks for batch in rank for row in batch)


def epochs_of(loader, count):
    return [batch["id"].tolist() for _ in range(count) for batch in loader]


def check_resuming(folder, device="cpu"):
    """From every checkpoint, to the same batches, weights and counts."""
    steps = len(make_loader())
    for name, options in {
        "steps": {"save_strategy": "steps", "save_steps": 1, "gradient_accumulation_steps": 4},
        "epochs": {"save_strategy": "epoch"},
        "most": {"save_strategy": "steps", "save_steps": 4, "max_steps": steps + 3},
    }.items():
        options["use_cpu"] = device == "cpu"
        whole = train(folder / name, make_loader(device=device, shuffle=True), **options)
        expected = epochs_of(make_loader(shuffle=True), 2)[: options.get("max_steps")]
        assert whole.model.seen == expected, name
        assert whole.state.epoch == pytest.approx(len(expected) / steps)
        each = options.get("gradient_accumulation_steps", 1)
        checkpoints = sorted((folder / name).glob("checkpoint-*"))
        assert len(checkpoints) >= 2
        for checkpoint in checkpoints:
            epoch, update = divmod(int(checkpoint.name.split("-")[1]), -(-steps // each))
            loader = make_loader(device=device, shuffle=True)
            rest = train(folder / "rest", loader, checkpoint, **options | {"save_strategy": "no"})
            assert rest.model.seen == expected[epoch * steps + update * each :], checkpoint
            assert loader.stats().batches == len(rest.model.seen)  # Nothing was replayed.
            assert rest.model.weight.item() == whole.model.weight.item(), checkpoint
            assert rest.state.global_step == whole.state.global_step
            assert rest.state.epoch == pytest.approx(whole.state.epoch)


def check_evaluating(folder, device="cpu", **options):
    def metrics(gathered):
        return {
            "is_in_order": gathered.predictions.tolist() == list(range(len(gathered.label_ids)))
        }

    options["use_cpu"] = device == "cpu"
    trainer = make_trainer(folder, given={"compute_metrics": metrics}, **options)
    padded = {"pad_last": True}
    for rows, size, tail in [
        (ROWS, 4, {}),
        (ROWS, 4, padded),
        (3, 1, padded),
        (9, 8, {"repeat": True}),
    ]:
        loader = make_loader(rows, size, device, **tail)
        scores = trainer.evaluate(loader)
        assert scores["eval_loss"] == pytest.approx((rows - 1) / 2), (rows, tail)
        assert scores["eval_is_in_order"]
        predicted = trainer.predict(loader)
        assert predicted.predictions.tolist() == list(range(rows))
        assert predicted.label_ids.tolist() == [row % 3 for row in range(rows)]
    trainer = make_trainer(folder, eval_do_concat_batches=False, **options)
    parts = trainer.predict(make_loader(device=device)).predictions
    assert np.concatenate(parts).tolist() == list(range(ROWS))


def check_padding_and_evaluating_while_training(folder):
    padded = train(folder, make_loader(pad_last=True), num_train_epochs=1)
    assert everyones_rows(padded.model.seen) == list(range(ROWS))
    # Rank 1 has only padding, which must add nothing to the gradient.
    trainer = make_trainer(
        folder, make_loader(1, 1, pad_last=True).map(lambda b: b | {"id": b["id"] + 9})
    )
    trainer.current_gradient_accumulation_steps = 1
    loss = trainer.training_step(trainer.model, next(iter(trainer.get_train_dataloader())))
    assert (loss.item() == 0) == (trainer.args.process_index == 1)

    both = make_loader(shuffle=True)
    trainer = make_trainer(folder, both, {"train": both}, eval_strategy="steps", eval_steps=4)
    trainer.train()
    assert trainer.model.seen == epochs_of(make_loader(shuffle=True), 2)
    losses = [
        log["eval_train_loss"] for log in trainer.state.log_history if "eval_train_loss" in log
    ]
    assert losses == pytest.approx([(ROWS - 1) / 2] * 3)


def check_a_loss_averaged_over_tokens(folder, **options):
    def mean_id(outputs, labels, num_items_in_batch):
        return outputs["logits"].double().sum() / num_items_in_batch

    trainer = make_trainer(folder, given={"compute_loss_func": mean_id}, **options)
    trainer.model.register_forward_pre_hook(
        lambda _, args, inputs: (args, inputs | {"labels": None}), with_kwargs=True
    )
    for rows, size, tail in [(17, 8, {}), (ROWS, 4, {}), (3, 1, {"pad_last": True})]:
        loss = trainer.evaluate(make_loader(rows, size, **tail))["eval_loss"]
        assert loss == pytest.approx((rows - 1) / 2), rows
    padded = make_trainer(folder, make_loader(1, 1, pad_last=True), **options)
    padded.compute_loss_func = mean_id
    assert padded.get_batch_samples(iter(padded.get_train_dataloader()), 1, "cpu")[1] == 1


def check_looks(folder):
    import transformers

    class Looks(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, train_dataloader, **rest):
            next(iter(loader if state.global_step % 2 else train_dataloader))

        on_train_begin = on_epoch_begin = on_step_end

    expected = epochs_of(make_loader(shuffle=True), 2)
    for step in (0, 2):
        loader = make_loader(shuffle=True)
        loader.load_state_dict(loader.state_dict() | {"step": step})
        given = {"callbacks": [Looks()], "data_collator": transformers.DefaultDataCollator()}
        trainer = make_trainer(folder, loader, given=given)
        batches = trainer.get_train_dataloader()
        assert next(iter(batches))["id"].tolist() == expected[0]
        assert epochs_of(batches, 1) == expected[: len(batches)]
        trainer.train()
        assert trainer.model.seen == expected[step:]


class Rows(torch.utils.data.IterableDataset):
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        for batch in self.loader:
            yield from ({"id": row, "labels": row} for row in batch["id"])


def check_refusals(folder):
    import transformers

    class Stock(transformers.Trainer):
        def get_train_dataloader(self):
            return self.train_dataset.map(lambda batch: {"id": batch["id"], "labels": None})

        def get_eval_dataloader(self, dataset):
            return dataset

    own = {"accelerator_config": {"dispatch_batches": False}, "max_steps": 2}
    for dataset, options in [(make_loader(), {}), (make_loader(), own), (Rows(make_loader()), own)]:
        with pytest.raises(stoker.Error, match=r"use stoker\.huggingface\.Trainer"):
            train(folder, dataset, kind=transformers.Trainer, **options)
    stock = train(folder / "stock", make_loader(), kind=Stock, save_strategy="steps", save_steps=7)
    assert stock.model.seen == epochs_of(make_loader(), 2)
    checkpoint = folder / "stock/checkpoint-7"
    with pytest.raises(stoker.Error, match=r"use stoker\.huggingface\.Trainer"):
        train(folder, make_loader(), checkpoint, kind=Stock)
    with pytest.raises(stoker.Error, match="count each row once"):
        stock.evaluate(make_loader())
    with pytest.raises(stoker.Error, match="ignore_data_skip"):
        train(folder, make_loader(), checkpoint)
    assert (
        train(folder, make_loader(), checkpoint, ignore_data_skip=True).model.seen[0]
        == stock.model.seen[0]
    )
    for valid in (None, [{"id": 0, "labels": 0}]):
        with pytest.raises(stoker.Error, match=r"loader\.map"):
            train(folder, make_loader(), valid=valid, given={"data_collator": list})
    with pytest.raises(stoker.Error, match="split_batches"):
        train(folder, make_loader(), accelerator_config={"split_batches": True})


def on_two_ranks(folder):
    early = make_loader()
    assert not torch.distributed.is_initialized()
    assert everyones_rows(train(folder, early, num_train_epochs=1).model.seen) == list(range(ROWS))
    check_resuming(folder)
    check_evaluating(folder)
    check_padding_and_evaluating_while_training(folder)
    check_a_loss_averaged_over_tokens(folder)
    check_looks(folder)
    check_refusals(folder)


def on_another_number_of_ranks(folder):
    """After 4 of the 6 steps that two ranks take."""
    halves = [make_loader(shuffle=True, rank=rank, world_size=2) for rank in (0, 1)]
    left = [row for half in halves for batch in epochs_of(half, 1)[4:] for row in batch]
    options = {"gradient_accumulation_steps": 4, "save_strategy": "steps", "save_steps": 1}
    saved = folder / f"on-{os.environ['WORLD_SIZE']}"
    rest = train(saved, make_loader(shuffle=True), folder / "steps/checkpoint-1", **options)
    assert everyones_rows(rest.model.seen) == sorted([*left, *range(ROWS)])
    assert (rest.state.epoch, rest.state.global_step) == (2, rest.state.max_steps)
    again = train(folder / "rest", make_loader(shuffle=True), saved / "checkpoint-2", **options)
    assert everyones_rows(again.model.seen) == list(range(ROWS))
    most = train(
        folder / "rest", make_loader(shuffle=True), folder / "most/checkpoint-4", max_steps=20
    )
    assert len(most.model.seen) == 16


def on_four_ranks(folder):
    import transformers

    import stoker.huggingface

    on_another_number_of_ranks(folder)

    class InPairs(stoker.huggingface.Trainer):
        def get_tp_size(self):
            return 2

    check_evaluating(folder, kind=InPairs)
    check_a_loss_averaged_over_tokens(folder, kind=InPairs)
    paired = train(folder, make_loader(), kind=InPairs)
    pair = {"rank": paired.args.process_index // 2, "world_size": 2}
    assert paired.model.seen == epochs_of(make_loader(**pair), 2)
    used = make_loader()
    used.peek()
    with pytest.raises(stoker.Error, match="pass group="):
        train(folder, used, kind=InPairs)
    # A dataset of rows that the loader has not divided is the stock Trainer's to divide.
    rows = Rows(make_loader(32, world_size=1))
    stock = train(folder, rows, kind=transformers.Trainer, max_steps=1)
    assert everyones_rows(stock.model.seen) == list(range(32))


def check_resuming_a_dataset_of_rows(folder):
    import transformers

    class Counted(Rows):
        def __len__(self):
            return 16

    def run(*resume, **options):
        rows = Counted(make_loader(16, shuffle=True))
        return train(folder / "rows", rows, *resume, kind=transformers.Trainer, **options).model

    whole = run(save_strategy="steps", save_steps=1).seen
    for step in (2, 3):
        assert run(folder / f"rows/checkpoint-{step}").seen == whole[step:]


def on_one_rank(folder):
    for name in ("RANK", "LOCAL_RANK"):
        del os.environ[name]
    on_another_number_of_ranks(folder)
    check_evaluating(folder)
    check_resuming_a_dataset_of_rows(folder)


def test_the_trainer_on_two_ranks_and_resumed_on_one_and_four(tmp_path):
    assert launch(2, on_two_ranks, tmp_path) == [0, 0]
    assert launch(1, on_one_rank, tmp_path) == [0]
    assert launch(4, on_four_ranks, tmp_path) == [0] * 4


@pytest.mark.real_gpu
def test_the_trainer_and_accelerate_leave_batches_on_the_gpu(tmp_path):
    from accelerate import Accelerator, skip_first_batches

    check_resuming(tmp_path, "cuda")
    check_evaluating(tmp_path, "cuda")

    made, used = [], []
    loader = make_loader(device="cuda").map(lambda b: made.append(b["id"].data_ptr()) or b)
    trainer = make_trainer(tmp_path, loader, use_cpu=False)
    trainer.model.register_forward_pre_hook(
        lambda _, __, inputs: used.append(inputs["id"].data_ptr()), with_kwargs=True
    )
    trainer.train()
    assert used == made != []

    accelerator = Accelerator()
    prepared = accelerator.prepare(make_loader(device="cuda", pad_last=True))
    rows = [accelerator.gather_for_metrics(b["id"]) for b in itertools.islice(prepared, 3)]
    accelerator.save_state(tmp_path / "saved")
    accelerator = Accelerator()
    prepared = accelerator.prepare(make_loader(device="cuda", pad_last=True))
    accelerator.load_state(tmp_path / "saved")
    rows += [accelerator.gather_for_metrics(b["id"]) for b in skip_first_batches(prepared, 3)]
    assert torch.cat(rows).is_cuda
    assert torch.cat(rows).tolist() == list(range(ROWS))
    assert next(iter(accelerator.prepare(make_loader(device="cpu"))))["id"].is_cuda

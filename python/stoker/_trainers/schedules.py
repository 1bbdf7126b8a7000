"""Learning rate schedules whose length comes from `len(loader)` before `Accelerator.prepare`.

A DataLoader's length then counts the batches of all ranks, so Accelerate advances a schedule once
for each process at every step. A loader's length counts one rank's, and would end it early.
"""

import math
from operator import length_hint
from typing import Any

from stoker._errors import Error


def _length_of(scheduler: Any) -> int | None:
    """Where PyTorch's and Transformers' schedules keep it."""
    parts = getattr(scheduler, "_schedulers", None)
    if parts and hasattr(scheduler, "_milestones"):
        last = _length_of(parts[-1])
        return last and last + max(scheduler._milestones, default=0)
    functions = getattr(scheduler, "lr_lambdas", ())
    lengths = [getattr(each, "keywords", {}).get("num_training_steps") for each in functions]
    lengths += [getattr(scheduler, name, None) for name in ("total_steps", "T_max")]
    if hasattr(scheduler, "power") or getattr(scheduler, "end_factor", 1) < 1:  # Not a warm-up.
        lengths.append(getattr(scheduler, "total_iters", None))
    return next((int(length) for length in lengths if length), None)


def _epochs_in(length: int, batches: int, accumulated: int) -> list[int]:
    """The whole numbers of epochs that give this length, by each way to round their updates."""
    updates = (math.ceil(batches / accumulated), batches // accumulated, batches / accumulated)
    found = [(round(length / each), each) for each in updates if each]
    return [epochs for epochs, each in found if abs(epochs * each - length) < 1]


def check_length(accelerator: Any, prepared: Any, *new_loaders: Any) -> None:
    """Refuses a schedule that would end early. A length is only evidence, so none is changed."""
    processes, scheduler = accelerator.num_processes, getattr(prepared, "scheduler", None)
    loader = max([*accelerator._dataloaders, *new_loaders], key=length_hint, default=None)
    preparation, length = getattr(loader, "_preparation", None), _length_of(scheduler)
    if processes == 1 or not length or not (preparation and preparation.was_counted):
        return
    if not getattr(prepared, "step_with_optimizer", False) or "step" in vars(prepared):
        return
    batches, accumulated = length_hint(loader), accelerator.gradient_accumulation_steps
    epochs = _epochs_in(length, batches, accumulated)
    if epochs and all(each % processes for each in epochs):
        raise Error(
            f"a learning rate's schedule of {length} steps would end early: {_explain(processes)}. "
            "If it is multiplied already, do not call len(loader) before prepare()"
        )
    if epochs:
        # It may have been multiplied by the number of processes. Only running out shows otherwise.
        rounding = max(epochs) if batches % accumulated else 0
        _refuse_after(prepared, length + rounding, processes)


def _explain(processes: int) -> str:
    return (
        "len(loader) counts one rank's steps even before prepare(), and Accelerate takes "
        f"{processes} steps of the schedule for each. Multiply its length by "
        "accelerator.num_processes"
    )


def _refuse_after(prepared: Any, end: int, processes: int) -> None:
    advance = prepared.step

    def step(*arguments: Any, **options: Any) -> None:
        if prepared.gradient_state.sync_gradients and prepared.scheduler.last_epoch >= end:
            raise Error(f"the learning rate's schedule has ended too soon: {_explain(processes)}")
        advance(*arguments, **options)

    prepared.step = step

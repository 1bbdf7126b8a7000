"""Signs that other processes run this program too, and would deliver the same rows."""

import os
import sys

#: In order of precedence. Slurm sets `SLURM_NTASKS` also for a batch script, which runs once, but
#: `SLURM_STEP_NUM_TASKS` only in the tasks of an `srun`.
_SIZE_VARIABLES = (
    "WORLD_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "SLURM_STEP_NUM_TASKS",
)


def torch_ranks() -> tuple[int, int] | None:
    """This process's rank and the world size, if PyTorch has a process group."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def launched_size() -> tuple[int, str]:
    """How many processes the job has, and what says so."""
    if ranks := torch_ranks():
        return ranks[1], "the size of PyTorch's process group"
    # Other libraries import JAX too, in releases that lack this function.
    if getattr(sys.modules.get("jax.distributed"), "is_initialized", bool)():
        return sys.modules["jax"].process_count(), "jax.process_count()"
    # A shell from `srun --pty` is one task, however many were asked for.
    names = _SIZE_VARIABLES[:3] if "SLURM_PTY_PORT" in os.environ else _SIZE_VARIABLES
    for name in names:
        if os.environ.get(name, "").isdecimal():
            return max(int(os.environ[name]), 1), name
    return 1, ""


def data_loader_workers() -> int:
    """How many workers PyTorch's DataLoader has, if this process is one of them, or else 0."""
    data = sys.modules.get("torch.utils.data")
    worker = data and data.get_worker_info()
    return worker.num_workers if worker else 0

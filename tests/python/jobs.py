"""Jobs of real processes on loopback, and a record of the rows that their loaders deliver.

Run as a script, it is an example under that record: jobs.py FOLDER VICTIM BATCHES EXAMPLE ...
"""

import gc
import json
import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

import stoker

EXAMPLES = Path(__file__).parents[2] / "examples"
ID_SCALE = 8192  # A power of two, so an id survives as a small float32.
_SLOW_IMPORTS = [
    "stoker.torch",
    "torch._dynamo",
    "lightning",
    "stoker.huggingface",
    "jax",
    "pytest",
]
ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo",
    "NO_GCE_CHECK": "true",
    "OMP_NUM_THREADS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RES_OPTIONS": "attempts:0",  # PyTorch's store would ask a name server who its peers are.
}


def write_clicks(write, *sizes):
    """A table for the examples. Its first column tells the row, and its second the label."""
    for i, size in enumerate(sizes):
        ids = np.arange(size) + sum(sizes[:i])
        columns = {"id": ids / ID_SCALE, "hint": ids % 2 * 2 - 1, "label": ids % 2}
        path = write(columns, f"clicks/{i}.parquet", row_group_size=250)
    return path.parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _local_ids(batch):
    if len(batch) == 2:
        return (batch[0][:, 0] * ID_SCALE).int().tolist()
    x, _, mask = (np.concatenate([s.data for s in part.addressable_shards]) for part in batch)
    return (x[mask > 0, 0] * ID_SCALE).astype(int).tolist()


@dataclass
class Record:
    """What each rank was given. The `victim` is killed as it gets more than `batches` batches."""

    folder: Path
    victim: int = -1
    batches: int = 0

    def start(self):
        """Watches this process's datasets and loaders."""
        self.folder.mkdir(exist_ok=True)
        attempt = "second" if (self.folder / "killed").exists() else "first"
        make_dataset, make_loader = stoker.Dataset.__init__, stoker.Loader.__init__
        delivered = 0

        def noting_init(dataset, *arguments, **options):
            (self.folder / f"scan-{os.environ.get('RANK', 'driver')}").touch()
            make_dataset(dataset, *arguments, **options)

        def noting_loader(loader, *arguments, **options):
            make_loader(loader, *arguments, **options)
            loader._maps = (lambda batch: note(batch, loader._ranks()[0]),)

        def note(batch, rank):
            nonlocal delivered
            if (attempt, rank, delivered) == ("first", self.victim, self.batches):
                (self.folder / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            delivered += 1
            with open(self.folder / f"{attempt}-{rank}", "a") as file:
                print(_local_ids(batch), file=file)
            return batch

        stoker.Dataset.__init__, stoker.Loader.__init__ = noting_init, noting_loader

    def ranks(self, attempt="first"):
        """Each rank's batches. The second attempt is what a launcher started after the kill."""
        files = sorted(self.folder.glob(f"{attempt}-*"))
        return [[json.loads(line) for line in file.read_text().splitlines()] for file in files]

    def scanners(self):
        return sorted(file.name.removeprefix("scan-") for file in self.folder.glob("scan-*"))


def rows_of(ranks, steps=slice(None)):
    return sorted(row for batches in ranks for batch in batches[steps] for row in batch)


def run_example(record, name, *arguments):
    record.start()
    sys.argv = [name, *map(str, arguments)]
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def _run_rank(environment, function, arguments):
    os.environ.update(environment)
    sys.modules["torch"].set_num_threads(1)
    gc.freeze()  # Trainers collect garbage at every run, and would scan all that is imported.
    function(*arguments)


def launch(world_size, function, *arguments):
    """Calls a function in each rank's process, set up as by torchrun, and returns their exit codes.

    They are forked from a server that has done the slow imports, and nothing else.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_SLOW_IMPORTS)
    shared = ENVIRONMENT | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    shared["WORLD_SIZE"] = shared["LOCAL_WORLD_SIZE"] = str(world_size)
    processes = []
    try:
        for rank in map(str, range(world_size)):
            environment = shared | {"RANK": rank, "LOCAL_RANK": rank}
            process = context.Process(target=_run_rank, args=(environment, function, arguments))
            process.start()
            processes.append(process)
        for process in processes:
            process.join()
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


def run_launcher(*arguments, **environment):
    """Runs Python, and returns what it printed. If it hangs, what it started ends with it."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | ENVIRONMENT | environment
    with psutil.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            printed, _ = launcher.communicate(timeout=240)
        except BaseException:
            for process in [*launcher.children(recursive=True), launcher]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            raise
    assert launcher.returncode == 0, printed
    return printed


if __name__ == "__main__":
    run_example(Record(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])), *sys.argv[4:])

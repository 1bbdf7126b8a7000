"""Memory as the driver and the system see it, not as a loader reports it."""

import os
import threading

import psutil

MIB = 2**20


def device_bytes() -> int:
    """This process's memory on GPU 0, from NVML; the whole GPU's if a container hides which."""
    import pynvml

    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByIndex(0)
    for process in pynvml.nvmlDeviceGetComputeRunningProcesses(handle):
        if process.pid == os.getpid() and process.usedGpuMemory:
            return int(process.usedGpuMemory)
    return int(pynvml.nvmlDeviceGetMemoryInfo(handle).used)


def host_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


class Growth:
    """The most that memory grows by inside a `with` block, sampled every few milliseconds."""

    def __init__(self, on_gpu: bool) -> None:
        self._on_gpu = on_gpu
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._start = self._read()
        self.device = self.host = 0

    def __enter__(self) -> "Growth":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _read(self) -> tuple[int, int]:
        return device_bytes() if self._on_gpu else 0, host_bytes()

    def _watch(self) -> None:
        while not self._done.wait(0.005):
            device, host = self._read()
            self.device = max(self.device, device - self._start[0])
            self.host = max(self.host, host - self._start[1])

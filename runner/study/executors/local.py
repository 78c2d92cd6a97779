"""Runs as processes on this machine, as many at once as its cores, RAM and GPUs hold."""

import collections
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import psutil

from ginrl import units
from ginrl.errors import Problem, Refused
from ginrl.experiment import machine
from ginrl.study.executors import NO_GPU, Executor, Options
from ginrl.study.folder import SweepFolder
from ginrl.study.job import Process, ending
from ginrl.study.runs import Run

RAM_SHARE = 0.9  # Of what is available when the sweep starts.


@dataclass(frozen=True)
class Room:
    """What the runs may take together."""

    cores: int
    ram_bytes: float
    runs: float
    has_gpus: bool

    def holds(self, runs: Sequence[Run]) -> bool:
        """One run always may start, since waiting would free nothing for it."""
        return len(runs) == 1 or (
            len(runs) <= self.runs
            and sum(run.threads for run in runs) <= self.cores
            and sum(run.need.ram(on_gpu=self.has_gpus) for run in runs) <= self.ram_bytes
        )


class Local(Executor):
    poll_seconds = 0.2

    def __init__(self, folder: SweepFolder, options: Options) -> None:
        super().__init__(folder, options)
        self._waiting: collections.deque[Run] = collections.deque()
        self._processes: dict[Run, Process] = {}
        self._gpu_of: dict[Run, str] = {}

    def start(self, runs: Sequence[Run]) -> str:
        self._gpus = visible_gpus() if self._options.gpu_sharers else []
        memory, largest = machine.memory_bytes(), max(runs, key=lambda run: run.need.ram_bytes)
        if (ram := largest.need.ram(on_gpu=bool(self._gpus))) > memory:
            cause = f"it needs {units.size(ram)} of RAM, and this machine has {units.size(memory)}."
            raise Refused(Problem(largest.name, cause, "`ginrl check` offers bindings that fit."))
        spare = min(memory - psutil.Process().memory_info().rss, psutil.virtual_memory().available)
        limits = [self._options.max_parallel, len(self._gpus) * self._options.gpu_sharers]
        most = min(filter(None, [*limits, len(runs)]))
        self._room = Room(machine.cores(), RAM_SHARE * spare, most, bool(self._gpus))
        self._waiting.extend(runs)
        self._fill()
        spare_ram = units.size(self._room.ram_bytes)
        room = f"cores: {self._room.cores}, GPUs: {len(self._gpus)}, spare RAM: {spare_ram}"
        return f"Running {len(self._processes)} at a time on this machine ({room})."

    def poll(self) -> Iterator[tuple[Run, str]]:
        for run, process in list(self._processes.items()):
            if process.status is not None:
                del self._processes[run]
                self._gpu_of.pop(run, None)
                yield run, ending(process.wait())
        self._fill()

    def close(self) -> None:
        try:
            for process in self._processes.values():
                process.stop()
            for process in self._processes.values():
                process.wait()
        finally:  # A second Ctrl-C does not wait for the saves.
            for process in self._processes.values():
                process.kill()

    def _fill(self) -> None:
        while self._waiting and self._room.holds([*self._processes, self._waiting[0]]):
            run = self._waiting.popleft()
            variables = {} if self._options.gpu_sharers else NO_GPU
            if self._gpus:
                self._gpu_of[run] = min(self._gpus, key=list(self._gpu_of.values()).count)
                variables = {"CUDA_VISIBLE_DEVICES": self._gpu_of[run]}
            self._processes[run] = Process(self._folder.job(run), variables)


def visible_gpus() -> list[str]:
    """Returns the GPUs that JAX can use, as CUDA_VISIBLE_DEVICES names them."""
    import jax

    count = jax.local_device_count() if jax.default_backend() == "gpu" else 0
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (chosen.split(",") if chosen else [str(index) for index in range(count)])[:count]

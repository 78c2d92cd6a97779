"""Where a sweep's runs are trained. Each executor only places `job.Process`es."""

import abc
import importlib
import importlib.util
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ginrl.errors import Problem, Refused, install_command
from ginrl.study.folder import SweepFolder
from ginrl.study.runs import Run

RUNS_PER_GPU = 4
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
_LIBRARIES = {"local": "psutil", "ray": "ray", "slurm": "submitit"}
_USERS = {"runs_per_gpu": ("local", "ray"), "ray_address": ("ray",), "slurm": ("slurm",)}


@dataclass(frozen=True)
class Options:
    """The flags that concern executors. `ginrl.sweep` describes them."""

    max_parallel: int | None = None
    runs_per_gpu: int | None = None
    ray_address: str | None = None
    slurm: Sequence[str] | None = None

    @property
    def gpu_sharers(self) -> int:
        return RUNS_PER_GPU if self.runs_per_gpu is None else self.runs_per_gpu


class Executor(abc.ABC):
    """Making one checks its options, and starts nothing."""

    poll_seconds = 2.0  # Each poll reads a file for each running run, perhaps over a network.

    def __init__(self, folder: SweepFolder, options: Options) -> None:
        self._folder, self._options = folder, options

    @abc.abstractmethod
    def start(self, runs: Sequence[Run]) -> str:
        """Takes the runs on, and says where they go. Raises Refused if they cannot run there."""

    @abc.abstractmethod
    def poll(self) -> Iterator[tuple[Run, str]]:
        """Yields each run that has ended for good, with a cause in case it gave none itself."""

    @abc.abstractmethod
    def close(self) -> None:
        """Saves and stops what still runs, and waits for it. Follows `start`, however that ends."""


def make_executor(name: str, folder: SweepFolder, options: Options) -> Executor:
    """Raises Refused for an option that would have no effect, or a missing extra."""
    place = f"--executor {name}"
    if name not in _LIBRARIES:
        raise Refused(Problem(place, "there is no such executor.", f"use {', '.join(_LIBRARIES)}."))
    for option, users in _USERS.items():
        if getattr(options, option) is not None and name not in users:
            fix = f"drop it, or use --executor {' or '.join(users)}."
            raise Refused(Problem(f"--{option}", f"it has no effect with {place}.", fix))
    if not importlib.util.find_spec(_LIBRARIES[name]):
        raise Refused(Problem(place, f"it needs {_LIBRARIES[name]}.", install_command(name)))
    return getattr(importlib.import_module(f"{__name__}.{name}"), name.title())(folder, options)

"""Runs as Ray tasks. Ray places them, and starts again those whose worker or node dies."""

import collections
import contextlib
import os
import secrets
import signal
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ginrl import units
from ginrl.errors import Problem, Refused
from ginrl.experiment import machine
from ginrl.study.executors import NO_GPU, Executor, Options
from ginrl.study.folder import SweepFolder
from ginrl.study.job import Job, Process, ending
from ginrl.study.runs import Run

MAX_RETRIES = 10
PROBE_SECONDS = 120
OBJECT_STORE_BYTES = 10**8  # Nothing large passes through it. Ray would give it 30% of the RAM.


class Killed(Exception):
    """A run's process was ended from outside, so another attempt may succeed."""


class Ray(Executor):
    def __init__(self, folder: SweepFolder, options: Options) -> None:
        super().__init__(folder, options)
        self._waiting: collections.deque[Run] = collections.deque()
        self._tasks: dict[Any, Run] = {}
        self._connection = contextlib.ExitStack()

    def start(self, runs: Sequence[Run]) -> str:
        if not ray.is_initialized():
            self._connection.callback(ray.shutdown)
            _connect(self._options.ray_address or os.environ.get("RAY_ADDRESS"))
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        sharers, total = self._options.gpu_sharers, ray.cluster_resources()
        self._gpu_share = 1 / sharers if sharers and total.get("GPU") else 0
        if nodes:  # With none, an autoscaler has yet to start them.
            self._check_fit(runs, nodes)
            self._check_nodes(nodes)
        self._waiting.extend(runs)
        self._fill()
        room = f"nodes: {len(nodes)}, CPUs: {total.get('CPU', 0):g}, GPUs: {total.get('GPU', 0):g}"
        return f"Running on Ray ({room})."

    def poll(self) -> Iterator[tuple[Run, str]]:
        for task in self._ended(timeout=0):
            run = self._tasks.pop(task)
            try:
                yield run, ending(ray.get(task))
            except ray.exceptions.RayError as error:
                yield run, f"Ray gave it up: {_last_line(error)}"
        self._fill()

    def close(self) -> None:
        with self._connection:
            for task, run in self._tasks.items():
                if not run.is_over:
                    ray.cancel(task)
            self._ended(timeout=None)

    def _ended(self, timeout: float | None) -> list[Any]:
        tasks = list(self._tasks)
        return ray.wait(tasks, num_returns=len(tasks), timeout=timeout)[0] if tasks else []

    def _fill(self) -> None:
        limit = self._options.max_parallel or float("inf")
        while self._waiting and len(self._tasks) < limit:
            run = self._waiting.popleft()
            request = _train.options(
                name=run.name,
                num_cpus=run.threads,
                num_gpus=self._gpu_share,
                memory=self._ram(run),
                retry_exceptions=[Killed],
            )
            self._tasks[request.remote(self._folder.job(run), bool(self._gpu_share))] = run

    def _ram(self, run: Run) -> int:
        return run.need.ram(on_gpu=bool(self._gpu_share))

    def _check_fit(self, runs: Sequence[Run], nodes: Sequence[dict[str, Any]]) -> None:
        """Ray would keep a task that no node can hold waiting for ever."""
        sizes = {
            (resources["CPU"], resources.get("memory", 0))
            for resources in (node["Resources"] for node in nodes)
            if resources.get("GPU", 0) >= self._gpu_share
        }
        for run in runs:
            if not any(run.threads <= cpus and self._ram(run) <= ram for cpus, ram in sizes):
                need = f"{run.threads} CPUs and {units.size(self._ram(run))} of RAM"
                fix = "lower Runner.threads, shrink the run, or add a larger node."
                raise Refused(Problem(run.name, f"no Ray node has {need}.", fix))

    def _check_nodes(self, nodes: Sequence[dict[str, Any]]) -> None:
        """Has each node answer through the sweep's folder, which shows that it shares it."""
        question = self._folder.private_dir / f"probe-{secrets.token_hex(8)}"
        question.write_text(metadata.version("ginrl"))
        try:
            tasks = [
                _probe.options(
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                ).remote(str(question))
                for node in nodes
            ]
            ray.wait(tasks, num_returns=len(tasks), timeout=PROBE_SECONDS)
            causes = list(map(_answer, tasks))
        finally:
            question.unlink()
        fix = f"mount {self._folder.path} at that path, and install this ginrl, on every node."
        if problems := [
            Problem(f"Ray node {node['NodeManagerAddress']}", cause, fix)
            for node, cause in zip(nodes, causes, strict=True)
            if cause
        ]:
            raise Refused(*problems)


@contextlib.contextmanager
def kept_private() -> Iterator[None]:
    """Ray nodes that start while this is open use the loopback address and no other.

    By default Ray listens on every interface. Its API server, which a sweep does not need, asks
    cloud metadata services where it is even when statistics are off, and has no switch.
    """
    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, variables),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _connect(address: str | None) -> None:
    quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": "warning"}
    if not address:
        with kept_private():
            ray.init(
                "local",
                num_cpus=machine.cores(),
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                **quiet,
            )
        return
    try:
        ray.init(address, **quiet)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        fix = "run this on a node of the cluster, with the address that `ray start` printed."
        raise Refused(Problem(f"--ray_address {address}", _last_line(error), fix)) from None


@ray.remote(max_retries=MAX_RETRIES)
def _train(job: Job, has_gpu: bool) -> int:
    # Cancelling does nothing where SIGINT is ignored, as in a cluster that a script began with `&`.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = Process(job, None if has_gpu else NO_GPU)
    try:
        status = process.wait()
    finally:  # Cancelling raises KeyboardInterrupt here.
        process.stop()
        process.wait()
    if not 0 <= status <= 128:
        raise Killed(ending(status))
    return status


@ray.remote(num_cpus=0, max_retries=0)
def _probe(question: str) -> str:
    """Returns what is wrong on this node, if anything."""
    try:
        with Path(question).open("r+") as file:
            wanted, installed = file.read(), metadata.version("ginrl")
    except OSError as error:
        return f"it cannot write a file that was just put in the sweep's folder ({error.strerror})."
    return "" if installed == wanted else f"it has ginrl {installed}, and this is {wanted}."


def _answer(task: Any) -> str:
    try:
        return ray.get(task, timeout=1)
    except ray.exceptions.RayError as error:
        return f"it could not run ginrl: {_last_line(error)}"


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]

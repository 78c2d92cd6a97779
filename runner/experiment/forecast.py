"""The RAM, disk and time that a run will need, and whether this machine has them."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ginrl import units
from ginrl.envs.player import Player
from ginrl.errors import Problem
from ginrl.experiment import machine, tracing
from ginrl.experiment.checkpoints import KEPT
from ginrl.experiment.plan import Experiment
from ginrl.replay import store as stores

# Fitted to the measurements in docs/performance.md.
PROCESS_BYTES = 430e6  # Python, JAX, its compiler and the libraries.
SIMULATOR_BYTES = 3e6
STATE_COPIES = 2.0  # The state, and its gradients and updates.
SCRATCH_COPIES = 2.0
SHARE_OF_FLOPS = 0.8  # What compiled updates reach of `machine.core_flops`.
BYTES_PER_SECOND = 25e9
CALL_SECONDS = 30e-6

PLAY_MARGIN = 2.0  # Good play reaches busier screens than random play, and they compress less.
SAMPLE_STEPS = 256
SAMPLE_SECONDS = 0.5
_LOG_BYTES_PER_STEP = 1


@dataclass(frozen=True)
class Forecast:
    """What a run will need.

    Attributes:
        ram_bytes: the expected peak.
        disk_bytes: replay, checkpoints and logs, at their largest.
        bytes_per_step: of the replay, with the margin for better play.
        stored_steps: the most that the replay will hold.
        seconds: a rough figure, for a CPU.
    """

    ram_bytes: int
    disk_bytes: int
    bytes_per_step: float
    stored_steps: int
    training_seconds: float
    evaluation_seconds: float
    footprint: tracing.Footprint

    @property
    def seconds(self) -> float:
        return self.training_seconds + self.evaluation_seconds

    @property
    def replay_bytes(self) -> float:
        return self.stored_steps * self.bytes_per_step


def forecast(experiment: Experiment) -> Forecast:
    """Traces the agent, and plays the environment at random for a moment."""
    runner, agent = experiment.runner, experiment.agent
    footprint = tracing.footprint(agent)
    frames, step_seconds, episode_steps = _sample(experiment)

    stored = [min(store.capacity, runner.total_steps) for store in footprint.stores]
    replay = sum(
        steps * min(store.bytes_per_step(frames) * _margin(store), store.row.itemsize + 2)
        for steps, store in zip(stored, footprint.stores, strict=True)
    )
    tails = min(replay, len(stored) * stores.SEGMENT_BYTES)
    checkpoints = (KEPT + 1.5) * (footprint.state_bytes + tails)  # And a new one, and the best.
    ram = (
        PROCESS_BYTES
        + SIMULATOR_BYTES * agent.num_envs
        + STATE_COPIES * footprint.state_bytes
        + SCRATCH_COPIES * max((cost.scratch_bytes for cost in footprint.work), default=0)
        + min(replay, len(stored) * stores.MAPPED_BYTES)
    )

    per_step = [
        _seconds(cost, runner.threads or 1) * cost.calls_per_step for cost in footprint.work
    ]
    learning_steps = max(0, runner.total_steps - agent.warm_up_steps)
    evaluated = runner.evaluation_steps and (
        (runner.evaluation_episodes or 0) * episode_steps or runner.evaluation_steps
    )
    return Forecast(
        ram_bytes=int(ram),
        disk_bytes=int(replay + checkpoints + _LOG_BYTES_PER_STEP * runner.total_steps),
        bytes_per_step=replay / max(1, sum(stored)),
        stored_steps=sum(stored),
        training_seconds=runner.total_steps * step_seconds + learning_steps * sum(per_step),
        evaluation_seconds=runner.num_iterations * evaluated * (step_seconds + sum(per_step[:1])),
        footprint=footprint,
    )


def summary(need: Forecast, folder: Path) -> str:
    """Returns the forecast beside what the machine has."""
    ram = f"{units.size(need.ram_bytes)} of {units.size(machine.memory_bytes())}"
    if machine.is_in_memory(folder):
        ram += ", and the files too, since this folder is in memory"
    disk = f"{units.size(need.disk_bytes)} of {units.size(machine.free_disk_bytes(folder))} free"
    if need.stored_steps:
        disk += f": {need.stored_steps:,} steps at {need.bytes_per_step:,.0f} bytes"
        if any(store.compressed for store in need.footprint.stores):
            disk += f" (random play, × {PLAY_MARGIN:g} for better play)"
    return f"RAM   {ram}\nDisk  {disk}\nTime  about {units.duration(need.seconds)} on a CPU"


def shortfalls(
    experiment: Experiment, need: Forecast, folder: Path, used: int
) -> Iterator[Problem]:
    """Yields what will not fit in this machine, where `folder` already takes `used` bytes."""
    memory, free = machine.memory_bytes(), machine.free_disk_bytes(folder) + used
    if need.ram_bytes > memory:
        scratch = max((cost.scratch_bytes for cost in need.footprint.work), default=0)
        share = 1 - (need.ram_bytes - memory) / max(1, SCRATCH_COPIES * scratch)
        cause = f"the run needs {units.size(need.ram_bytes)} of RAM, and has {units.size(memory)}."
        other = "shrink the network or the agent's buffers, or allow the run more memory."
        yield _problem(experiment, "batch_size", share, cause, other)
        return
    limits = [(free, "{} of disk, and {} is free")]
    if machine.is_in_memory(folder):
        limits.append((memory - need.ram_bytes, "{} of files in memory (tmpfs), and {} is spare"))
    room, wording = min(limits)
    if need.disk_bytes > room:
        cause = f"the run needs {wording.format(units.size(need.disk_bytes), units.size(room))}."
        steps = need.stored_steps - (need.disk_bytes - room) / max(1e-9, need.bytes_per_step)
        capacity = sum(store.capacity for store in need.footprint.stores)
        other = f"free some space at {folder}, or choose another --base_dir."
        yield _problem(experiment, "capacity", steps / max(1, capacity), cause, other)


def _problem(experiment: Experiment, word: str, share: float, cause: str, other: str) -> Problem:
    """Offers the value called `word` at `share` of its size, if that is enough to fit."""
    config = experiment.config
    for name, value in config.values.items():
        if name.endswith(f".{word}") and (fitting := int(0.9 * share * value)) > 0:
            rounded = fitting - fitting % 10 ** max(0, int(math.log10(fitting)) - 1)
            fix = f'add --gin_bindings "{name} = {rounded:_}" (another experiment), or {other}'
            return Problem(config.place(name), cause, fix)
    return Problem(config.place("Runner.agent"), cause, other)


def _sample(experiment: Experiment) -> tuple[np.ndarray, float, float]:
    """Returns frames of random play, the seconds that a step takes, and an episode's length."""
    rng, task = np.random.default_rng(0), experiment.task
    player = Player(experiment.environment, task, rng)
    frames, episodes, started = [], 0, time.perf_counter()
    with contextlib.closing(player.simulator):
        for action in task.random_actions(SAMPLE_STEPS, rng):
            frames.append(player.observation[-1].copy())
            episodes += player.step(action).episode is not None
            if (seconds := time.perf_counter() - started) > SAMPLE_SECONDS:
                break
    length = len(frames) / episodes if episodes else min(task.time_limit, 1_000)
    return np.array(frames), seconds / len(frames) + CALL_SECONDS, length


def _margin(store: stores.ReplayStore) -> float:
    return PLAY_MARGIN if store.compressed else 1.0


def _seconds(cost: tracing.Cost, threads: int) -> float:
    arithmetic = cost.flops / (SHARE_OF_FLOPS * machine.core_flops() * threads**0.9)
    return CALL_SECONDS + max(arithmetic, cost.touched_bytes / BYTES_PER_SECOND)

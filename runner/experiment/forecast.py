"""The RAM, disk and time that a run will need, and whether this machine has them."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ginrl import gpu, units
from ginrl.envs.player import Player
from ginrl.errors import Problem
from ginrl.experiment import machine, tracing
from ginrl.experiment.checkpoints import KEPT
from ginrl.experiment.plan import Experiment
from ginrl.experiment.stages import StagedAgent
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
RANDOM_PLAY_MARGIN = 1.5  # Where random play is all that is stored.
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
        margin: that margin, as a factor.
        store_steps: the most that each store will hold.
        seconds: a rough figure, for a CPU.
    """

    ram_bytes: int
    disk_bytes: int
    bytes_per_step: float
    margin: float
    store_steps: list[int]
    training_seconds: float
    evaluation_seconds: float
    footprint: tracing.Footprint

    @property
    def seconds(self) -> float:
        return self.training_seconds + self.evaluation_seconds

    @property
    def stored_steps(self) -> int:
        return max(self.store_steps, default=0)

    @property
    def replay_bytes(self) -> float:
        return self.stored_steps * self.bytes_per_step


def forecast(experiment: Experiment, *, on_gpu: bool) -> Forecast:
    """Traces the agent, and plays the environment at random for a moment."""
    runner, agent = experiment.runner, experiment.agent
    footprint = tracing.footprint(agent)
    frames, step_seconds, episode_steps = _sample(experiment)
    threads = runner.threads or 1

    if isinstance(agent, StagedAgent):
        played = sum(stage.played_episodes for stage in runner.stages) * episode_steps / threads
        offered = (agent.stored_episodes or math.inf) * episode_steps
        margin = RANDOM_PLAY_MARGIN if agent.stored_episodes else PLAY_MARGIN
        players_bytes = PROCESS_BYTES * threads if played and threads > 1 else SIMULATOR_BYTES
    else:
        played = offered = runner.total_steps
        margin, players_bytes = PLAY_MARGIN, SIMULATOR_BYTES * getattr(agent, "num_envs", 1)

    stored = [int(min(store.capacity, offered)) for store in footprint.stores]
    replay = sum(
        steps * _bytes_per_step(store, frames, margin)
        for steps, store in zip(stored, footprint.stores, strict=True)
    )
    tails = min(replay, len(stored) * stores.SEGMENT_BYTES)
    checkpoints = (KEPT + 1.5) * (footprint.state_bytes + tails)  # And a new one, and the best.
    ram = (
        PROCESS_BYTES
        + gpu.HOST_BYTES * on_gpu
        + players_bytes
        + STATE_COPIES * footprint.state_bytes
        + SCRATCH_COPIES * max((cost.scratch_bytes for cost in footprint.work), default=0)
        + min(replay, len(stored) * stores.MAPPED_BYTES)
    )

    per_step = [_seconds(cost, threads) * cost.calls_per_step for cost in footprint.work]
    learning_steps = max(0, runner.total_steps - agent.warm_up_steps)
    evaluated = runner.evaluation_steps and (
        (runner.evaluation_episodes or 0) * episode_steps or runner.evaluation_steps
    )
    evaluations = runner.num_iterations
    if runner.stages:
        evaluations = sum(len(stage.iteration_ends) for stage in runner.stages if stage.evaluated)
    return Forecast(
        ram_bytes=int(ram),
        disk_bytes=int(replay + checkpoints + _LOG_BYTES_PER_STEP * runner.total_steps),
        bytes_per_step=replay / max([1, *stored]),
        margin=margin,
        store_steps=stored,
        training_seconds=played * step_seconds + learning_steps * sum(per_step),
        evaluation_seconds=evaluations * evaluated * (step_seconds + sum(per_step[:1])),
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
            disk += f" (random play, × {need.margin:g} for busier screens)"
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
        word, full = "capacity", sum(store.capacity for store in need.footprint.stores)
        if experiment.runner.stages:
            word, full = "episodes", need.stored_steps
        other = f"free some space at {folder}, or choose another --base_dir."
        yield _problem(experiment, word, steps / max(1, full), cause, other)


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
    length = len(frames) / episodes if episodes else 1_000
    length = min(task.time_limit, experiment.environment.random_episode_steps or length)
    return np.array(frames), seconds / len(frames) + CALL_SECONDS, length


def _bytes_per_step(store: stores.ReplayStore, frames: np.ndarray, margin: float) -> float:
    raw = store.row.itemsize + 2
    if store.compressed and store.row["observation"].shape == frames.shape[1:]:
        return min(raw, store.bytes_per_step(frames) * margin)
    return raw


def _seconds(cost: tracing.Cost, threads: int) -> float:
    arithmetic = cost.flops / (SHARE_OF_FLOPS * machine.core_flops() * threads**0.9)
    return CALL_SECONDS + max(arithmetic, cost.touched_bytes / BYTES_PER_SECOND)

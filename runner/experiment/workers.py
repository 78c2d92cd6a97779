"""Plays episodes in worker processes. Results do not depend on how many there are."""

import collections
import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np
import psutil

from ginrl.config import registry
from ginrl.envs.base import Environment, Task
from ginrl.envs.player import Player

JOBS_AHEAD = 2  # For each worker. Their results wait in memory.
_ONE_CORE = {"JAX_PLATFORMS": "cpu", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_player: Player  # In a worker.


class Workers:
    """They start at the first job. If there is to be one, it is this very process."""

    def __init__(self, environment: Environment, task: Task, count: int) -> None:
        self._environment, self._task, self._count = environment, task, count
        self._open = contextlib.ExitStack()

    def map(self, function: Callable[[Player, Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        """Yields `function(player, job)` for each job, in order."""
        if self._count == 1:
            yield from (function(self._own_player, job) for job in jobs)
            return
        under_way: collections.deque[Future[Any]] = collections.deque()
        for job in jobs:
            under_way.append(self._pool.submit(_work, function, job))
            if len(under_way) >= JOBS_AHEAD * self._count:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()

    def close(self) -> None:
        self._open.close()

    @functools.cached_property
    def _own_player(self) -> Player:
        player = Player(self._environment, self._task, np.random.default_rng(0))
        self._open.callback(player.simulator.close)
        return player

    @functools.cached_property
    def _pool(self) -> Any:
        # Unlike multiprocessing, it needs no guard in scripts, and passes on notebooks' classes.
        import loky

        arguments = (self._environment, self._task, registry.gin_bindings(), os.getpid())
        pool = loky.ProcessPoolExecutor(
            self._count, initializer=_start, initargs=arguments, env=_ONE_CORE
        )
        self._open.callback(pool.shutdown, kill_workers=True)
        return pool


def _start(environment: Environment, task: Task, bindings: dict[Any, Any], parent: int) -> None:
    global _player
    for number in (signal.SIGINT, signal.SIGTERM):  # The run saves first, and then ends us.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    from ginrl.experiment import compute  # It imports JAX, which a report does without.

    compute.set_up(1)
    registry.adopt_gin_bindings(bindings)
    _player = Player(environment, task, np.random.default_rng(0))


def _end_with(parent: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(parent).wait()
    os._exit(1)


def _work(function: Callable[[Player, Any], Any], job: Any) -> Any:
    return function(_player, job)

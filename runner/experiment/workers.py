"""Plays episodes in worker processes. Results do not depend on how many there are."""

import collections
import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import psutil

from ginrl.envs.base import Environment, Task
from ginrl.envs.player import Player
from ginrl.experiment import compute

JOBS_AHEAD = 2  # For each worker. Their results wait in memory.
_ONE_CORE = {"JAX_PLATFORMS": "cpu", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_player: Player  # In a worker.


def in_workers(
    function: Callable[[Player, Any], Any],
    jobs: Iterable[Any],
    environment: Environment,
    task: Task,
    count: int,
) -> Iterator[Any]:
    """Yields `function(player, job)` for each job, in order. One worker is this very process."""
    if count == 1:
        player = Player(environment, task, np.random.default_rng(0))
        with contextlib.closing(player.simulator):
            yield from map(functools.partial(function, player), jobs)
        return

    # Unlike multiprocessing, it needs no guard in users' scripts, and passes on notebooks' classes.
    import loky

    arguments = (environment, task, os.getpid())
    pool = loky.ProcessPoolExecutor(count, initializer=_start, initargs=arguments, env=_ONE_CORE)
    under_way: collections.deque[Any] = collections.deque()
    try:
        for job in jobs:
            under_way.append(pool.submit(_work, function, job))
            if len(under_way) >= JOBS_AHEAD * count:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        pool.shutdown(kill_workers=True)


def _start(environment: Environment, task: Task, parent: int) -> None:
    global _player
    for number in (signal.SIGINT, signal.SIGTERM):  # The run saves first, and then ends us.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    compute.set_up(1)
    _player = Player(environment, task, np.random.default_rng(0))


def _end_with(parent: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(parent).wait()
    os._exit(1)


def _work(function: Callable[[Player, Any], Any], job: Any) -> Any:
    return function(_player, job)

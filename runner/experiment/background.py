"""Runs a network on another thread while play goes on.

The emulator and the replay keep one core busy, and a network cannot fill all of the others. Results
do not depend on timing, as long as each call is waited for at a fixed step.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_worker = ThreadPoolExecutor(1, "ginrl-background")


def in_background[T](function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Queues the call, and returns once it has begun. A future among `arguments` gives its value.

    So one update can follow another with no pause. The future may be kept in an agent's state: a
    checkpoint waits for it.
    """
    started = threading.Lock()
    started.acquire()

    def call() -> T:
        started.release()
        return function(*map(finished, arguments))

    future = _worker.submit(call)
    started.acquire()  # Hands over the interpreter now; an emulator would hold on to it.
    return future


def finished[T](value: T | Future[T]) -> T:
    """Returns the value, once it is there."""
    return value.result() if isinstance(value, Future) else value

"""Lets an agent learn on another thread while it goes on playing.

The emulator and the replay keep one core busy, and an update cannot fill all of the others. Results
do not depend on timing, since an agent waits for each update at a fixed step: when the next is due.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

_T = TypeVar("_T")
_worker = ThreadPoolExecutor(1, "ginrl-learner")


def in_background(function: Callable[..., _T], *arguments: Any) -> Future[_T]:
    """Starts the call. The future may be kept in an agent's state: a checkpoint waits for it."""
    started = threading.Lock()
    started.acquire()

    def call() -> _T:
        started.release()
        return function(*arguments)

    future = _worker.submit(call)
    started.acquire()  # Hands over the interpreter now; an emulator would hold on to it.
    return future


def finished(value: _T | Future[_T]) -> _T:
    """Returns the value, once it is there."""
    return value.result() if isinstance(value, Future) else value

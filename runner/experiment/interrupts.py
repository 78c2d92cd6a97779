"""Turns SIGINT and SIGTERM into a request to save and stop."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from ginrl.errors import Interrupted


@dataclass
class StopRequest:
    signal_number: int = 0


@contextlib.contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """Records the first signal for the caller to act on. A second Ctrl-C raises at once."""
    request = StopRequest()

    def handle(number: int, _: FrameType | None) -> None:
        if request.signal_number and number == signal.SIGINT:
            raise Interrupted(number)
        request.signal_number = request.signal_number or number

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

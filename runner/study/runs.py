"""A sweep's runs: what each is, what it needs, and how far it has come."""

import enum
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ginrl import gpu
from ginrl.config.frozen import Config
from ginrl.experiment.folder import RunFolder


class State(enum.StrEnum):
    """In the order of the table, which shows the first rows that fit."""

    RUNNING = "running"
    FAILED = "failed"
    STOPPED = "stopped"
    WAITING = "waiting"
    FINISHED = "finished"


@dataclass(frozen=True)
class Need:
    """A run's forecast, on a CPU. `disk_bytes` includes `replay_bytes`."""

    ram_bytes: int
    disk_bytes: int
    replay_bytes: int
    seconds: float

    def ram(self, *, on_gpu: bool) -> int:
        return self.ram_bytes + gpu.HOST_BYTES * on_gpu


@dataclass(eq=False)
class Run:
    """One setting with one seed.

    Attributes:
        folder: an ordinary run folder.
        values: what it takes from the swept lists.
        error: why it failed.
    """

    folder: Path
    values: dict[str, Any]
    config: Config
    need: Need
    total_steps: int
    state: State = State.WAITING
    step: int = 0
    recent_return: float | None = None
    error: str = ""

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.state}>"

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def seed(self) -> int:
        return self._runner["seed"]

    @property
    def threads(self) -> int:
        return self._runner["threads"]

    @property
    def keeps_replay(self) -> bool:
        return self._runner["keep_replay"]

    @property
    def seconds_left(self) -> float:
        return self.need.seconds * max(0, 1 - self.step / self.total_steps)

    @property
    def is_over(self) -> bool:
        return self.state in (State.FINISHED, State.FAILED)

    def catch_up(self) -> dict[str, Any] | None:
        """Takes the step and the state from the run's record, and returns that if there is one."""
        folder = RunFolder(self.folder)
        if not folder.holds_run():
            return None
        is_done, record = folder.has_finished(self.total_steps), folder.record()
        self.step = record["step"]
        self.state = State.FINISHED if is_done else State.STOPPED if self.step else State.WAITING
        return record

    @property
    def _runner(self) -> dict[str, Any]:
        return self.config.parts["Runner"].arguments

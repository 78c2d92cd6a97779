"""run.json: what a run was computed with, how far it has come, and whether it is exact."""

import datetime
import uuid
from collections.abc import Iterator
from typing import Any

from ginrl.experiment import compute
from ginrl.experiment.folder import FORMAT_VERSION, RunFolder
from ginrl.experiment.plan import Experiment


class Record:
    def __init__(self, folder: RunFolder, experiment: Experiment) -> None:
        self._folder = folder
        self._platform = compute.describe(experiment.runner.threads or 1)
        fresh = {
            "format_version": FORMAT_VERSION,
            "id": uuid.uuid4().hex,
            "created": _now(),
            "state": "running",
            "iteration": 0,
            "step": 0,
            "exact": True,
            "replay_deleted": False,
            "events": [],
            **self._platform,
        }
        self._data: dict[str, Any] = fresh | (folder.record() if folder.holds_run() else {})
        self._data |= {
            "agent": type(experiment.agent).__name__,
            "algorithm": experiment.agent.title,
            "environment": experiment.environment.title,
            "seed": experiment.runner.seed,
            "config": experiment.config.plain_values(),
        }
        if stages := experiment.runner.stages:
            self._data["stages"] = [
                {"name": s.name, "steps": s.steps, "unit": s.unit} for s in stages
            ]

    def __getitem__(self, name: str) -> Any:
        return self._data[name]

    def write(self, **values: Any) -> None:
        self._data |= {**values, "updated": _now()}
        self._folder.write_record(self._data)

    def add_event(self, step: int, text: str, *, exact: bool) -> None:
        """Keeps something that happened to the run. The next `write` saves it."""
        self._data["events"].append({"time": _now(), "step": step, "text": text, "exact": exact})
        self._data["exact"] &= exact

    def adopt_platform(self) -> Iterator[str]:
        """Records today's versions and hardware. Yields each way in which they differ."""
        for group, values in self._platform.items():
            for name, value in values.items():
                if (old := self._data[group].get(name)) != value:
                    yield f"{name} from {old} to {value}"
            self._data[group] = values


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")

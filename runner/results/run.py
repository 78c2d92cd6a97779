"""One run's results, read from its folder with neither gin nor JAX."""

import dataclasses
import functools
import io
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ginrl.errors import Problem, Refused
from ginrl.experiment.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

FEW_ITERATIONS = 10  # With fewer, episodes make the more telling curve.
Columns = dict[str, np.ndarray]  # Floats by name, with NaN for an empty cell.


@dataclass(eq=False)
class Run:
    """It stands for its folder wherever a path is taken, and a notebook shows it as a plot.

    Attributes:
        name: tells it from the runs that it was loaded with.
        agent: its class, such as "DQN".
        state: "running", "stopped", "failed" or "finished"; "imported" for Dopamine's logs.
        config: every value by its name. Dopamine's logs have none.
        stages: of a staged method, the name, the steps and their unit of each.
        id: the same in a copy of its folder, such as its mirror.
        algorithm: what the agent's parts add up to, such as "Rainbow", where that is recorded.
    """

    path: Path
    name: str
    agent: str
    environment: str
    state: str
    seed: int | None = None
    config: dict[str, Any] = field(default_factory=dict, repr=False)
    stages: list[tuple[str, int, str]] = field(default_factory=list, repr=False)
    id: str | None = field(default=None, repr=False)
    algorithm: str | None = field(default=None, repr=False)
    _span: tuple[int, float] = field(default=(0, math.inf), repr=False)  # See `by_stage`.

    @classmethod
    def read(cls, path: Path, name: str | None = None) -> "Run":
        """Reads run.json. Raises Refused."""
        match record := RunFolder(path).record():
            case {
                "agent": str(agent),
                "environment": str(environment),
                "state": str(state),
                "seed": int(seed),
                "config": dict(config),
            }:
                texts = (name or path.resolve().name, agent, environment, state)
                name, agent, environment, state = map(printable, texts)
                run = cls(path, name, agent, environment, state, seed, config, _stages(record))
                run.id, run.algorithm = (_text(record, key) for key in ("id", "algorithm"))
                return run
        cause = "its run.json lacks the agent, environment, state, seed or config."
        raise Refused(Problem(str(path), cause, "put the file back from a copy."))

    def __fspath__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def __str__(self) -> str:
        return str(self.path)

    @property
    def frame(self) -> "pd.DataFrame":
        """iterations.csv, as it is now."""
        return self._read(RunFolder(self.path).iterations_file, "iteration step train_return")

    @property
    def episodes(self) -> "pd.DataFrame":
        """episodes.csv, as it is now."""
        return self._read(RunFolder(self.path).episodes_file, "phase step return")

    @functools.cached_property
    def columns(self) -> Columns:
        """`frame` when first asked for, so that all of a report shows the same moment."""
        frame = self.frame
        return dict(zip(frame.columns, frame.to_numpy(float).T, strict=True))

    @functools.cached_property
    def training_episodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The step at which each ended, and its return."""
        episodes, (start, end) = self.episodes, self._span
        steps = episodes["step"]
        trained = episodes[(episodes["phase"] == "train") & (start < steps) & (steps <= end)]
        return trained["step"].to_numpy(float) - start, trained["return"].to_numpy(float)

    @property
    def step(self) -> int:
        """Where its last whole iteration ended."""
        return int(self.columns["step"].max(initial=0))

    def column(self, name: str) -> np.ndarray:
        return (
            self.columns[name]
            if name in self.columns
            else np.full_like(self.columns["step"], np.nan)
        )

    def by_stage(self) -> dict[tuple[str, str], "Run"]:
        """Returns a run for each stage's name and unit, whose steps count from its start."""
        parts, start = {}, 0
        for index, (name, steps, unit) in enumerate(self.stages):
            rows = self.column("stage") == index
            span = (start, start + steps)
            part = parts[name, unit] = dataclasses.replace(self, stages=[], _span=span)
            part.columns = {measure: values[rows] for measure, values in self.columns.items()}
            part.columns["step"] -= start
            start += steps
        return parts

    def _repr_png_(self) -> bytes | None:
        from ginrl.results.results import Results

        return Results([Run.read(self.path, self.name)] if self.config else [self])._repr_png_()

    def _read(self, path: Path, required: str) -> "pd.DataFrame":
        """Raises Refused."""
        import pandas as pd

        try:
            data = path.read_bytes() if path.exists() else b""
            if self.state != "finished":  # The last line may be half written.
                data = data[: data.rfind(b"\n") + 1]
            data = data or required.replace(" ", ",").encode()
            frame = pd.read_csv(io.BytesIO(data), skipinitialspace=True, index_col=False)
            frame.columns = pd.Index([printable(name.strip()) for name in frame.columns])
            if missing := [name for name in required.split() if name not in frame]:
                raise ValueError(f"its first line has no comma-separated column {missing[0]}")
            for name, dtype in frame.dtypes.items():
                if name != "phase" and dtype.kind not in "fi":
                    frame[name] = pd.to_numeric(frame[name])
        except (OSError, ValueError) as error:
            cause = f"it cannot be read ({str(error).strip()})."
            raise Refused(
                Problem(str(path), cause, "mend it, or put it back from a copy.")
            ) from None
        return frame.dropna(subset="step") if frame["step"].hasnans else frame


@dataclass(eq=False)
class DopamineRun(Run):
    """A run of Dopamine's. Its logs give iterations, and not when each episode ended."""

    rows: list[dict[str, float]] = field(default_factory=list, repr=False)

    def _read(self, path: Path, required: str) -> "pd.DataFrame":
        import pandas as pd

        if path == RunFolder(self.path).iterations_file:
            return pd.DataFrame(self.rows)
        return pd.DataFrame(columns=required.split(), dtype=float)


def _text(record: dict[str, Any], key: str) -> str | None:
    return printable(str(record[key])) if key in record else None


def _stages(record: dict[str, Any]) -> list[tuple[str, int, str]]:
    stages = []
    for stage in record["stages"] if isinstance(record.get("stages"), list) else ():
        match stage:
            case {"name": str(name), "steps": int(steps), "unit": str(unit)}:
                stages.append((printable(name), steps, printable(unit)))
    return stages


def printable(text: str) -> str:
    """Spells out control characters and undecodable bytes, which would act on a terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)

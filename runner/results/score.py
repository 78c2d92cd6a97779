"""The outcome of an evaluation."""

import base64
import html
import statistics
from dataclasses import dataclass
from pathlib import Path

from ginrl.results.outputs import format_of


@dataclass(frozen=True, repr=False)
class Score:
    """In a notebook, it shows its video too.

    Attributes:
        interval: Student's 95% interval for the mean. None after a single episode.
        returns: undiscounted and unclipped, in the order in which their episodes ended.
        distances: covered in each episode, if the environment measures that.
        weights: "last" or "best", or None for random play.
    """

    mean: float
    interval: tuple[float, float] | None
    returns: list[float]
    lengths: list[int]
    distances: list[float] | None
    agent: str
    algorithm: str
    environment: str
    weights: str | None
    seed: int
    video: Path | None

    def __repr__(self) -> str:
        who = f"{self.algorithm} on {self.environment}, {self.weights} weights"
        text = f"{who}: " if self.weights else f"Random play on {self.environment}: "
        if self.interval is None:
            text += f"return {self.mean:,.2f} in 1 episode"
        else:
            text += (
                f"mean return {self.mean:,.2f} over {len(self.returns):,} episodes "
                f"(95% interval {self.interval[0]:,.2f} to {self.interval[1]:,.2f})"
            )
        return (
            f"{text}, distance {statistics.fmean(self.distances):,.1f}" if self.distances else text
        )

    def _repr_html_(self) -> str:
        text = f"<p>{html.escape(repr(self))}</p>"
        if self.video is None:
            return text
        data = base64.b64encode(self.video.read_bytes()).decode()
        if format_of(self.video) == "gif":
            return f'{text}<img alt="An episode" src="data:image/gif;base64,{data}">'
        return (
            f'{text}<video controls autoplay loop muted src="data:video/mp4;base64,{data}"></video>'
        )

"""The Python API. The commands are thin calls to it.

JAX, pandas and Matplotlib are slow to import, so each waits for the first call that needs it.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ginrl.config.read import PathLike
from ginrl.errors import Problem, Refused, require_whole
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.progress import Progress, default_progress
from ginrl.results.outputs import output_path
from ginrl.results.score import Score

if TYPE_CHECKING:
    from ginrl.experiment.launch import Launch
    from ginrl.results.results import Results
    from ginrl.results.run import Run
    from ginrl.results.trained import Trained

Files = PathLike | Sequence[PathLike]
Bindings = str | Sequence[str]


@dataclass(frozen=True, repr=False)
class Check:
    """What a valid config resolves to, and what it will need.

    Attributes:
        agent: its class, such as "DQN".
        algorithm: what its parts add up to, such as "Rainbow".
        config: every value under its native name, such as "Replay.capacity".
        notes: bindings without effect, and whatever else is worth knowing.
        ram_bytes: the expected peak.
        disk_bytes: the most that the run folder will take.
        seconds: a rough figure for the whole run, on a CPU.
        gin: the complete config, as a gin file.
        summary: the above for people, beside what the machine has.
    """

    agent: str
    algorithm: str
    environment: str
    config: dict[str, Any]
    notes: list[str]
    ram_bytes: int
    disk_bytes: int
    seconds: float
    gin: str
    summary: str

    def __repr__(self) -> str:
        return self.summary


def check(
    gin_files: Files = (), gin_bindings: Bindings = (), *, base_dir: PathLike | None = None
) -> Check:
    """Validates a config and forecasts its run, writing nothing. Raises Refused.

    With `base_dir`, it checks that folder's disk, and any run that is there to be continued.
    """
    folder = None if base_dir is None else RunFolder(base_dir)
    return _describe(_prepare(folder, gin_files, gin_bindings), folder)


def train(
    base_dir: PathLike,
    gin_files: Files = (),
    gin_bindings: Bindings = (),
    *,
    progress: Progress | None = None,
) -> "Run":
    """Starts the run in `base_dir`, or continues it, and returns it once it has finished.

    With no files, the bindings apply to the run's saved config.

    Raises:
        Refused: before anything is written.
        Failed: for a fault with a known cause. The last checkpoint is kept.
        Interrupted: a KeyboardInterrupt, after saving on Ctrl-C or SIGTERM.
    """
    folder, progress = RunFolder(base_dir), progress or default_progress()
    with contextlib.ExitStack() as stack:
        if existed := folder.holds_run():
            stack.enter_context(folder.locked())
        launch = _prepare(folder, gin_files, gin_bindings)
        if not existed:
            stack.enter_context(folder.locked())
            if folder.holds_run():  # Another process came and went meanwhile.
                launch = _prepare(folder, gin_files, gin_bindings)
        progress.say(_describe(launch, folder).summary)

        from ginrl.experiment.session import run_session

        run_session(folder, launch, progress)
    return _conclude(folder, progress)


def load(*runs: PathLike, environment: str | None = None) -> "Results":
    """Reads every run in or below these folders, finished or not. Raises Refused.

    Args:
        runs: run folders, folders that hold some, or Dopamine's logs/ folders.
        environment: of Dopamine's logs, which omit it. If None, a folder's name may give it.
    """
    from ginrl.results.finding import find_runs
    from ginrl.results.results import Results

    return Results(*find_runs([path for each in runs for path in listed(each)], environment))


def evaluate(
    run: PathLike,
    episodes: int = 10,
    *,
    weights: Literal["last", "best"] = "last",
    random: bool = False,
    seed: int = 0,
    video: PathLike | None = None,
    video_start: float = 0.0,
    video_seconds: float | None = None,
    video_width: int | None = None,
) -> Score:
    """Plays whole episodes with saved weights. The run may be training, and is left as it is.

    Args:
        run: its folder.
        episodes: how many.
        weights: the newest, or those with the best evaluation in training.
        random: plays random actions instead, as a baseline: base actions, if there are any.
        seed: fixes how the episodes start. With the same weights they repeat, filmed or not.
        video: an .mp4 or .gif file for the first episode.
        video_start: the seconds to leave out first.
        video_seconds: if None, the whole episode, or 15 seconds for a GIF.
        video_width: in pixels.
    """
    from ginrl.results.video import FORMATS, Clip

    require_whole("episodes", episodes, least=1)
    clip = None
    if video is not None:
        clip = Clip(output_path(video, FORMATS), video_start, video_seconds, video_width)
    elif (video_start, video_seconds, video_width) != (0, None, None):
        raise Refused(Problem("video", "it has settings, but no file.", "name an .mp4 or a .gif."))
    return _trained(run, weights, seed).evaluate(None if random else weights, episodes, seed, clip)


def load_policy(
    run: PathLike, *, weights: Literal["last", "best"] = "last", seed: int = 0
) -> Callable[..., Any]:
    """Returns a function from an observation to the action that evaluation would take.

    An observation is a stack of frames, oldest first, or one frame where nothing is stacked. A
    batch of observations gives a batch of actions. An agent with a memory needs to be told of each
    episode's start: `policy(observation, first=True)`.
    """
    return _trained(run, weights, seed).policy(weights, seed)


def load_state(run: PathLike) -> Any:
    """Returns the agent's state at the last checkpoint, with its replay, to be read only."""
    return _trained(run).state()


def load_agent(run: PathLike) -> Any:
    """Returns the run's agent. `agent.weights(load_state(run))` gives what its methods take."""
    return _trained(run).agent


def listed(items: Any) -> list[Any]:
    """Takes one file or binding where a list of them is meant."""
    return list(items) if isinstance(items, Sequence) and not isinstance(items, str) else [items]


def _conclude(folder: RunFolder, progress: Progress) -> "Run":
    from ginrl.results.published import baselines
    from ginrl.results.run import Run

    run = Run.read(folder.path)
    if baselines(run.environment):
        with contextlib.suppress(Refused):  # A log that someone has edited fails no training.
            progress.say(str(load(run)))
    return run


def _trained(run: PathLike, weights: str = "last", seed: int = 0) -> "Trained":
    require_whole("seed", seed, least=0)
    if weights not in ("last", "best"):
        raise Refused(
            Problem(f"weights = {weights!r}", "none are so called.", "use 'last' or 'best'.")
        )
    folder = RunFolder(run)
    folder.record()

    from ginrl.results.trained import Trained

    return Trained(folder)


def _prepare(folder: RunFolder | None, gin_files: Files, gin_bindings: Bindings) -> "Launch":
    # JAX takes a second to import, which a refusal over the folder need not wait for.
    from ginrl.experiment.launch import prepare

    return prepare(folder, listed(gin_files), listed(gin_bindings))


def _describe(launch: "Launch", folder: RunFolder | None) -> Check:
    from ginrl.experiment.forecast import summary

    experiment, need = launch.experiment, launch.forecast
    runner, agent = experiment.runner, experiment.agent
    stages = [f"{stage.name} ({stage.steps:,} {stage.unit})" for stage in runner.stages]
    length = ", ".join(stages) or f"{runner.num_iterations:,} × {runner.training_steps:,} steps"
    lines = [
        f"{agent.title} on {experiment.environment.title}: {length}, seed {runner.seed}",
        summary(need, folder.path if folder else Path.cwd()),
        *(f"Note: {note}" for note in experiment.notes),
    ]
    return Check(
        agent=type(agent).__name__,
        algorithm=agent.title,
        environment=experiment.environment.title,
        config=experiment.config.plain_values(),
        notes=list(experiment.notes),
        ram_bytes=need.ram_bytes,
        disk_bytes=need.disk_bytes,
        seconds=round(need.seconds, 1),
        gin=experiment.config.text(),
        summary="\n".join(lines),
    )

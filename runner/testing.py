"""Checks for your own tests. Each raises AssertionError, with the likely cause."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ginrl import api
from ginrl.envs.base import Environment
from ginrl.envs.player import Player, task_of
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.progress import Progress
from ginrl.results.run import Run

_MEASURED = "per_second|seconds|bytes"  # These columns differ from run to run.


class _Stopped(Exception):
    pass


class _Stopping(Progress):
    def iteration(self, row: dict[str, Any]) -> None:
        raise _Stopped


def check_agent(gin_files: api.Files = (), gin_bindings: api.Bindings = ()) -> None:
    """Trains a config four times, so keep it small: two or more iterations, past its warm-up.

    It must be valid, repeat from its seed, resume exactly after every iteration, train the same
    with evaluation off, and play from its saved weights. This tests every part in the config.
    """
    config = api.check(gin_files, gin_bindings).config
    _require(
        config["Runner.num_iterations"] >= 2,
        "Runner.num_iterations must be 2 or more, to test resuming.",
    )
    fixed = [f"Runner.seed = {config['Runner.seed']}", "Runner.mirror_dir = None"]
    bindings = [*api.listed(gin_bindings), *fixed, "Runner.keep_replay = True"]

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:

        def train(name: str, *more: str, progress: type[Progress] = Progress) -> Run:
            return api.train(
                Path(scratch, name), gin_files, [*bindings, *more], progress=progress()
            )

        first = train("first")
        _require(
            _outcome(train("again")) == _outcome(first),
            "Two runs with one seed differ. Draw every random number from the `rng` that is given.",
        )
        resumed = None
        while resumed is None:
            with contextlib.suppress(_Stopped):
                resumed = train("resumed", progress=_Stopping)
        _require(
            _outcome(resumed) == _outcome(first),
            "A resumed run differs. Keep all that changes in the state that `start` returns.",
        )
        unevaluated = train("unevaluated", "Runner.evaluation_steps = 0")
        _require(
            _training(unevaluated) == _training(first),
            "Evaluation changes training. `policy` and `weights` must change nothing.",
        )
        _require(
            api.evaluate(first, 2).returns == api.evaluate(resumed, 2).returns,
            "Saved weights play differently each time. `policy` must use only its arguments.",
        )


def check_environment(environment: Environment, steps: int = 500) -> None:
    """Plays at random. Frames must be as declared, and an episode must restore at any step."""
    with contextlib.closing(environment.make(0)) as simulator:
        task = task_of(environment, simulator, None)
        frame = np.asarray(simulator.reset(0))
    declared = task.observation_shape, np.dtype(task.observation_dtype)
    _require(
        frame.shape == declared[0] and np.can_cast(frame.dtype, declared[1], "same_kind"),
        f"`reset` gives {frame.dtype} {frame.shape}; the task says {declared[1]} {declared[0]}.",
    )
    rng = np.random.default_rng(0)
    player, restored = (Player(environment, task, each) for each in rng.spawn(2))
    with contextlib.closing(player.simulator), contextlib.closing(restored.simulator):
        for step in range(steps):
            if step % max(1, steps // 10) == 0:
                restored.load_state_dict(player.state_dict())
            action = task.random_actions(1, rng)[0]
            if task.legal_actions:
                action = rng.choice(np.flatnonzero(task.legal(player.observation[None])))
            _require(
                _plain(restored.step(action)) == _plain(player.step(action)),
                f"At step {step}, a restored copy differs. An episode must depend only on the "
                "seed given to `reset`, the actions, and what `bookmark` returns.",
            )


def _training(run: Run) -> tuple[Any, ...]:
    weights = Checkpoints(RunFolder(run)).weights()
    return _plain(weights), [each.tolist() for each in run.training_episodes]


def _outcome(run: Run) -> tuple[Any, ...]:
    frame = run.frame
    logged = frame.drop(columns=frame.filter(regex=_MEASURED).columns)
    return _training(run), logged.to_csv(), run.episodes.to_csv()


def _plain(tree: Any) -> list[bytes]:
    return [np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(tree)]


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise AssertionError(message)

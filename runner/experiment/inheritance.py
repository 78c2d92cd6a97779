"""What `Runner.init_from` takes from another run: its weights, or its first stages."""

import contextlib
import dataclasses
import itertools
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ginrl.errors import Damaged, Problem, Refused
from ginrl.experiment import archive, snapshot
from ginrl.experiment.agent import Agent, Weights
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.plan import Experiment, plan, saved_resolution
from ginrl.experiment.stages import StagedAgent, States
from ginrl.results.pictures import picture_files


@dataclass(frozen=True)
class Stages:
    """The first stages of the run in `source`, whose agent is `agent`."""

    source: RunFolder
    agent: StagedAgent
    names: list[str]

    def take(self, folder: RunFolder) -> States:
        """Returns their states, with their files and pictures now in `folder`. Raises Damaged."""
        checkpoint = self.source.checkpoints()[0]
        for name in archive.referred_files(checkpoint):
            if not name.startswith(folder.checkpoint_dir.name):
                _share(self.source.path / name, folder.path / name)
        for path in picture_files(self.source.picture_dir, stages=len(self.names)):
            _share(path, folder.picture_dir / path.name)
        blank = self.agent.start(np.random.default_rng(0), folder.replay_dir)
        states = Checkpoints(folder).load(checkpoint, {"agent": blank})["agent"]
        for name in states.keys() - self.names:
            for store in snapshot.stores_in(states.pop(name)):
                store.close()
        return states


def inheritance(experiment: Experiment, weight_shapes: Any) -> Weights | Stages | None:
    """Checks the other run against this experiment. Raises Refused."""
    if not experiment.runner.init_from:
        return None
    source = source_of(experiment)
    with _blaming_the_binding(experiment):
        if isinstance(experiment.agent, StagedAgent):
            return _stages(experiment, source)
        return _weights(experiment, source, weight_shapes)


def source_of(experiment: Experiment) -> RunFolder:
    """Returns the run that `Runner.init_from` names. Raises Refused if there is none."""
    assert experiment.runner.init_from
    source = RunFolder(experiment.runner.init_from)
    with _blaming_the_binding(experiment):
        source.record()
    return source


@contextlib.contextmanager
def _blaming_the_binding(experiment: Experiment) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        place = experiment.config.place("Runner.init_from")
        raise Refused(dataclasses.replace(refusal.problems[0], place=place)) from None


def _weights(experiment: Experiment, source: RunFolder, shapes: Any) -> Weights:
    if getattr(type(experiment.agent), "adopt", None) is Agent.adopt:
        raise _refusal("this agent cannot take weights.", "give it an adopt method.")
    weights = Checkpoints(source).weights()
    theirs, ours = _by_name(jax.tree.map(np.shape, weights)), _by_name(shapes)
    for name in dict.fromkeys([*ours, *theirs]):
        if theirs.get(name) != ours.get(name):
            there, here = theirs.get(name, "absent"), ours.get(name, "absent")
            cause = f"{name} is {there} there, {here} here."
            raise _refusal(cause, "use the same network and spaces as that run.")
    return weights


def _stages(experiment: Experiment, source: RunFolder) -> Stages:
    """Takes the stages that are finished and equal, but never the last."""
    other, record = plan(saved_resolution(source)), source.record()
    agent, afresh = other.agent, "or remove this binding, to do every stage anew."
    if not isinstance(agent, StagedAgent) or record["agent"] != type(experiment.agent).__name__:
        raise _refusal(f"that is a run of {record['agent']}.", f"name another, {afresh}")
    if (other.environment, other.task) != (experiment.environment, experiment.task):
        raise _refusal("that run's environment differs.", f"bind the same one, {afresh}")
    if record["replay_deleted"] or not source.checkpoints():
        raise _refusal("that run has no stored data.", f"name another, {afresh}")
    stages = other.runner.stages
    ends = itertools.accumulate(stage.steps for stage in stages)
    names = []
    for ours, theirs, end in zip(experiment.runner.stages[:-1], stages, ends, strict=False):
        is_equal = all(
            getattr(ours, x) == getattr(theirs, x) for x in ("name", "steps", "settings")
        )
        if not is_equal or record["step"] < end:
            break
        names.append(ours.name)
    if not names:
        cause = "that run's first stage is unfinished, or has other settings."
        raise _refusal(cause, f"finish it and bind the same ones, {afresh}")
    return Stages(source, agent, names)


def _share(source: Path, target: Path) -> None:
    """Stored files never change, so a hard link will do where the disk allows one."""
    if not source.is_file():
        raise Damaged(source, "is missing")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def _by_name(shapes: Any) -> dict[str, tuple[int, ...]]:
    leaves = jax.tree.leaves_with_path(shapes, is_leaf=lambda node: isinstance(node, tuple))
    return {jax.tree_util.keystr(path): shape for path, shape in leaves}


def _refusal(cause: str, fix: str) -> Refused:
    return Refused(Problem("", cause, fix))

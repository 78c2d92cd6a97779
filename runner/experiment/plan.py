"""From what the user wrote to a validated experiment, before anything is allocated or written."""

import contextlib
import dataclasses
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ginrl.config import names
from ginrl.config.findings import Finding, Note, Rule, Unused
from ginrl.config.frozen import Config
from ginrl.config.read import read
from ginrl.config.resolve import Resolution, resolve
from ginrl.config.statements import Reference
from ginrl.envs.base import Environment, Task, Unavailable
from ginrl.envs.player import task_of
from ginrl.errors import Problem, Refused
from ginrl.experiment.agent import BaseAgent
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.runner import Runner


@dataclass(frozen=True)
class Experiment:
    """A valid config, built."""

    config: Config
    runner: Runner
    notes: tuple[str, ...] = ()

    @property
    def agent(self) -> BaseAgent:
        return self.runner.agent

    @property
    def environment(self) -> Environment:
        return self.runner.environment

    @property
    def task(self) -> Task:
        return self.agent.task


def plan(resolution: Resolution, task: Task | None = None) -> Experiment:
    """Builds the experiment and checks the relations in it. Raises Refused with every problem.

    Given the `task` of an equal environment, it does not load this one.
    """
    config = resolution.config
    invalid = resolution.invalid
    review = _Review(config, set(invalid), dict(invalid), list(resolution.notes))
    runner, problems = None, list(resolution.problems)
    if resolution.complete:
        try:
            with config.visible_to_gin():
                runner = _build(config, review, task)
        except Refused as refusal:
            problems += refusal.problems
    elif problems:  # What is missing most likely follows from what could not be read.
        review.problems = {n: p for n, p in review.problems.items() if n in config.bindings}
    problems += review.problems.values()
    if problems or runner is None:
        raise Refused(*problems)
    return Experiment(config, runner, tuple(review.notes))


def saved_resolution(folder: RunFolder) -> Resolution:
    """Resolves a run's own config. Raises Refused if that is no longer valid."""
    folder.record()
    resolution = resolve(read([folder.config_file], []))
    if problems := [*resolution.problems, *resolution.invalid.values()]:
        raise Refused(*problems)
    return resolution


@contextlib.contextmanager
def refusing_errors(place: str) -> Iterator[None]:
    """Turns an error in setting a part up into a refusal that says where it was raised."""
    try:
        yield
    except Refused:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((f for f in frames[::-1] if "site-packages" not in f.filename), frames[-1])
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        where = f"{frame.filename}:{frame.lineno}"
        raise Refused(
            Problem(place, cause, f"check its bindings, or its code ({where}).")
        ) from error


def _build(config: Config, review: "_Review", task: Task | None) -> Runner | None:
    arguments = config.parts["Runner"].arguments
    with refusing_errors(config.place("Runner.environment")):
        environment = config.build(arguments["environment"])
        review.take(environment.review())
        try:
            if task is None:
                with contextlib.closing(environment.make(0)) as simulator:
                    task = task_of(environment, simulator, arguments["max_steps_per_episode"])
        except Unavailable as error:
            name = error.binding(arguments["environment"].name)
            review.take([Rule(name, False, error.cause, error.fix)])
            return None

    with refusing_errors(config.place("Runner.agent")):
        built = config.build({**arguments, "environment": None}, task)
        runner = Runner(**built | {"environment": environment})
        if task.action_kind not in runner.agent.action_kinds:
            review.take([_mismatch(runner)])
            return None
        review.take(runner.review())
        review.take(_unused(config, task))
        review.take(runner.agent.review(runner.total_steps))
    if runner.total_steps <= runner.agent.warm_up_steps:
        review.notes.append(
            f"No update will be made: the run ends after {runner.total_steps:,} steps, "
            f"and its warm-up takes {runner.agent.warm_up_steps:,}."
        )
    return runner


def _unused(config: Config, task: Task) -> Iterator[Unused]:
    """Asks each part that has an `unused` method, whatever its owner and its scope."""
    for name, part in config.parts.items():
        if hasattr(part.entry.target, "unused"):
            built = config.build(Reference(name, call=True), task)
            yield from (Unused(f"{name}.{parameter}", why) for parameter, why in built.unused())


def _mismatch(runner: Runner) -> Rule:
    kind = runner.agent.task.action_kind
    agents: list[Any] = names.of_kind(BaseAgent)
    fitting = [f"@{entry.name}()" for entry in agents if kind in entry.target.action_kinds]
    return Rule(
        "Runner.agent",
        False,
        f"{type(runner.agent).__name__} chooses {' or '.join(runner.agent.action_kinds)} actions, "
        f"and {runner.environment.title} takes {kind} ones.",
        f"use a config of {' or '.join(fitting)}; `ginrl configs` lists them.",
    )


@dataclass
class _Review:
    """Turns findings into messages that name where each value was bound."""

    config: Config
    invalid: set[str]
    problems: dict[str, Problem]
    notes: list[str]

    def take(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            name = self._resolved_name(finding.binding)
            place = self.config.place(name)
            match finding:
                case Rule(fix=fix) if name in self.invalid:  # The default stood in for its value.
                    if fix and finding.holds:
                        self.problems[name] = dataclasses.replace(self.problems[name], fix=fix)
                case Rule(holds=holds) if not holds:
                    self.problems.setdefault(name, Problem(place, finding.cause, finding.fix))
                case Note():
                    self.notes.append(f"{place}: {finding.text}.")
                case Unused() if self._is_changed(name):
                    self.notes.append(f"{place} has no effect: {finding.reason}.")

    def _resolved_name(self, binding: str) -> str:
        """Parts know their class's name, but not their scope or their subclass."""
        owner, _, parameter = binding.rpartition(".")
        if owner in self.config.parts:
            return binding
        for name, part in self.config.parts.items():
            if any(owner == base.target.__name__ for base in part.entry.lineage):
                return f"{name}.{parameter}"
        return binding

    def _is_changed(self, name: str) -> bool:
        owner, _, parameter = name.rpartition(".")
        if name not in self.config.bindings:
            return False
        return (
            self.config.values[name] != self.config.parts[owner].entry.parameters[parameter].default
        )

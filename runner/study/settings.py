"""The product of a sweep's axes, with each combination validated."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ginrl.config.frozen import Config
from ginrl.config.read import PathLike, read
from ginrl.config.resolve import resolve
from ginrl.config.statements import Reference, map_leaves, spell
from ginrl.envs.base import Task
from ginrl.errors import Problem, Refused
from ginrl.experiment.plan import Experiment, plan
from ginrl.study.axes import FLAG, Axis

MAX_INVALID = 20  # Checking stops after this many, since the rest most likely fail alike.


@dataclass(frozen=True)
class Setting:
    """One combination, which each seed then runs.

    Attributes:
        indices: its place on each axis.
        bindings: what it takes from the axes, as written.
        values: the same, resolved, so that 'pong' and 'Pong' are one.
    """

    indices: tuple[int, ...]
    bindings: list[str]
    values: dict[str, Any]
    experiment: Experiment


def settings_of(
    gin_files: Sequence[PathLike], gin_bindings: Sequence[str], axes: Sequence[Axis]
) -> list[Setting]:
    """Returns every combination. Raises Refused if any is invalid, or any two are the same."""
    validator = _Validator(gin_files, gin_bindings, axes)
    settings, refusals = [], []
    for indices in itertools.product(*(range(len(axis.values)) for axis in axes)):
        try:
            settings.append(validator.setting(indices))
        except Refused as refusal:
            refusals.append(refusal)
            if len(refusals) == MAX_INVALID:
                break
    if refusals:
        raise Refused(*dict.fromkeys(p for refusal in refusals for p in refusal.problems))
    _check_are_distinct(settings)
    return settings


class _Validator:
    def __init__(
        self, gin_files: Sequence[PathLike], gin_bindings: Sequence[str], axes: Sequence[Axis]
    ) -> None:
        self._files, self._bindings, self._axes = gin_files, gin_bindings, axes
        self._tasks: dict[str, Task] = {}

    def setting(self, indices: tuple[int, ...]) -> Setting:
        chosen = {axis.name: axis.values[i] for axis, i in zip(self._axes, indices, strict=True)}
        texts = [f"{name} = {spell(value)}" for name, value in chosen.items()]
        resolution = resolve(read(self._files, self._bindings, texts))
        key = _environment_key(resolution.config)
        experiment = plan(resolution, self._tasks.get(key))
        self._tasks[key] = experiment.task
        _check_is_portable(experiment.config)
        values = dict(_resolved(experiment.config, *item) for item in chosen.items())
        return Setting(indices, texts, values, experiment)


def _check_are_distinct(settings: Sequence[Setting]) -> None:
    seen: dict[str, Setting] = {}
    for setting in settings:
        first = seen.setdefault(setting.experiment.config.text(), setting)
        for one, other in zip(first.bindings, setting.bindings, strict=True):
            if one != other:
                idle = [n for n in setting.experiment.notes if n.startswith(f"{FLAG}: {other}")]
                cause = " ".join([f"it gives the same experiment as {one}.", *idle])
                fix = "list each value once, and sweep only names that the config uses."
                raise Refused(Problem(f"{FLAG}: {other}", cause, fix))


def _resolved(config: Config, name: str, value: Any) -> tuple[str, Any]:
    """Returns a binding as the config spells it, unless it is a macro or serves several parts."""
    swept = {native: bound for native, bound in config.bindings.items() if bound.origin == FLAG}
    uses = [native for native, bound in swept.items() if bound.place.startswith(f"{FLAG}: {name} ")]
    return (uses[0], config.values[uses[0]]) if len(uses) == 1 else (name, value)


def _environment_key(config: Config) -> str:
    """Is equal for environments that need loading only once.

    A ROM takes 0.1 s to load, and games differ only in their number of actions. Resolving has
    checked each game's name against the ROMs.
    """

    def expand(leaf: Any) -> Any:
        if not isinstance(leaf, Reference):
            return leaf
        arguments = config.parts[leaf.name].arguments
        kept = {k: v for k, v in arguments.items() if (leaf.selector, k) != ("Atari", "game")}
        return leaf, map_leaves(expand, kept)

    names = ("Runner.environment", "Runner.max_steps_per_episode")
    return repr(map_leaves(expand, [config.values.get(name) for name in names]))


def _check_is_portable(config: Config) -> None:
    """Refuses what would fail only once the run has a process of its own."""
    for name, part in config.parts.items():
        if part.entry.target.__module__ == "__main__":
            cause = "it is defined in this script or notebook, which other processes cannot import."
            raise Refused(Problem(name, cause, "move it to a module, and import that."))

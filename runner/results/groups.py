"""Gathers the seeds of an experiment into a group, and names groups by what sets them apart."""

import collections
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ginrl.experiment.runner import ADJUSTABLE
from ginrl.results.finding import natural
from ginrl.results.run import Run, printable

MAX_BINDINGS_IN_LABEL = 3
_IGNORED = {"Atari.game", "Gym.name", "Runner.seed", *(f"Runner.{name}" for name in ADJUSTABLE)}
# The 4 of lr_1e-4 is no seed.
_SEED_IN_NAME = re.compile(r"(^|[/_]|(?<!\de)-)(seed|run)?[_=-]?\d{1,3}$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that differ only in their seed and their length.

    Attributes:
        label: names their settings. The same settings have the same label in every environment.
    """

    label: str
    runs: list[Run]

    @property
    def environment(self) -> str:
        return self.runs[0].environment

    @property
    def config(self) -> dict[str, Any]:
        return self.runs[0].config


def grouped(runs: Iterable[Run]) -> list[Group]:
    """Returns the groups, environment by environment."""
    variants = collections.defaultdict(list)
    for run in runs:
        variants[_variant(run)].append(run)
    groups = collections.defaultdict(list)
    for label, members in zip(_labels(list(variants.values())), variants.values(), strict=True):
        for run in members:
            groups[run.environment, label].append(run)
    in_order = sorted(groups, key=lambda key: natural(key[0]))
    return [Group(label, groups[environment, label]) for environment, label in in_order]


def differing(configs: Sequence[dict[str, Any]]) -> list[str]:
    """Returns the bindings that have more than one value. A swapped part counts once."""
    first: dict[str, Any] = {}
    varies: set[str] = set()
    for config in configs:
        varies.update(
            name for name, value in config.items() if first.setdefault(name, value) != value
        )
    return [name for name in first if name in varies and name not in _IGNORED]


def spelt(value: Any) -> str:
    """Returns a value of run.json much as a gin file has it."""
    is_gin_text = isinstance(value, str) and value.startswith(("@", "%"))
    if type(value) is int and abs(value) >= 10_000:
        return f"{value:_}"
    return printable(value if is_gin_text else repr(value))


def _variant(run: Run) -> str:
    if not run.config:  # Dopamine's seeds are told by their folders: dqn/Pong/1, dqn/Pong/2.
        return _SEED_IN_NAME.sub("", run.name).lower().replace(run.environment.lower(), "")
    return json.dumps({k: v for k, v in run.config.items() if k not in _IGNORED}, sort_keys=True)


def _labels(variants: list[list[Run]]) -> list[str]:
    """The algorithm's name if that is enough; then a few bindings; then the folders' names."""
    peers = collections.defaultdict(list)
    for runs in variants:
        peers[runs[0].agent].append(runs[0].config)
    bindings = {agent: differing(configs) for agent, configs in peers.items()}
    titles = [next((r.algorithm for r in runs if r.algorithm), runs[0].agent) for runs in variants]
    namesakes = collections.Counter(titles)

    labels = []
    for title, runs in zip(titles, variants, strict=True):
        agent, config = runs[0].agent, runs[0].config
        names = [name for name in bindings[agent] if name in config]
        if names and len(bindings[agent]) <= MAX_BINDINGS_IN_LABEL:
            values = (f"{name.rpartition('.')[2]}={spelt(config[name])}" for name in names)
            labels.append(f"{title} ({', '.join(values)})")
        elif namesakes[title] > 1 and (words := _shared_words(runs)):
            labels.append(f"{title} ({words})")
        else:
            labels.append(title)

    counts, numbers = collections.Counter(labels), collections.Counter[str]()
    for i, label in enumerate(labels):
        if counts[label] > 1:
            numbers[label] += 1
            labels[i] = f"{label} #{numbers[label]}"
    return labels


def _shared_words(runs: list[Run]) -> str:
    if len(runs) == 1:
        return runs[0].name
    first, *others = (re.split(r"[/_-]", _SEED_IN_NAME.sub("", run.name)) for run in runs)
    shared = set(first).intersection(*others)
    return " ".join(word for word in first if word in shared)

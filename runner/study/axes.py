"""Reads `--over`: the names that a sweep varies, and the values of each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ginrl.api import listed
from ginrl.config.parse import parse_flag
from ginrl.config.statements import Binding, Macro, map_leaves, spell
from ginrl.errors import Problem, Refused
from ginrl.study.games import GAME_SETS, game_set

FLAG = "--over"
MAX_RUNS = 10_000
# `[Pong, Qbert]`, where a shell has eaten the quotes, or `Pong,Qbert`.
_BARE_LIST = re.compile(r"([\w./]+)\s*=\s*(\[[\w\s.,/-]+\]|[\w./-]+,[\w\s.,/-]+)")

Over = str | Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Axis:
    """A name, as the user wrote it, and its gin values."""

    name: str
    values: Sequence[Any]


def read_axes(over: Over) -> list[Axis]:
    """Takes texts such as "Atari.game = ['Pong', 'Qbert']", or lists by name. Raises Refused."""
    texts = [_text(*item) for item in over.items()] if isinstance(over, Mapping) else listed(over)
    axes: dict[str, Axis] = {}
    for binding in (binding for text in texts for binding in _bindings(text)):
        if binding.name in axes:
            raise Refused(Problem(binding.place, "this name is swept twice.", "join the lists."))
        axes[binding.name] = Axis(binding.name, _values(binding))
    return list(axes.values())


def check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        cause = f"this makes {runs:,} runs, and a sweep is limited to {MAX_RUNS:,}."
        fix = "shorten the lists, or split them over several commands."
        raise Refused(Problem(f"{FLAG} and --seeds", cause, fix))


def _text(name: str, values: Any) -> str:
    if isinstance(values, range | list | tuple | np.ndarray):
        check_count(len(values))
        values = list(values)
    try:
        plain = map_leaves(lambda v: v.item() if isinstance(v, np.generic) else v, values)
        return f"{name} = {spell(plain)}"
    except TypeError as error:
        fix = 'give a list of plain values, or gin text such as "DQN.loss = [@Huber(), @MSE()]".'
        raise Refused(Problem(f"{FLAG}: {name}", f"{error}.", fix)) from None


def _bindings(text: str) -> list[Binding]:
    items = parse_flag(text, FLAG)
    bare = _BARE_LIST.fullmatch(text.strip())
    if bare and any(isinstance(item, Problem) for item in items):
        words = bare[2].strip("[]").split(",")
        each = [_bindings(f"{bare[1]} = {word}")[0].value for word in words]
        items = parse_flag(f"{bare[1]} = {spell(each)}", FLAG)
    bindings = [item for item in items if isinstance(item, Binding)]
    if not bindings or len(bindings) < len(items):
        causes = [item.cause for item in items if isinstance(item, Problem)]
        fix = """write a name and a list, in double quotes: "Atari.game = ['Pong', 'Qbert']"."""
        raise Refused(Problem(f"{FLAG}: {text[:80]}", [*causes, "this is not a binding."][0], fix))
    return bindings


def _values(binding: Binding) -> Sequence[Any]:
    values = binding.value.name if isinstance(binding.value, Macro) else binding.value
    if isinstance(values, str):
        values = game_set(values)
    if not isinstance(values, list | tuple):
        sets = ", ".join(f"%{name}" for name in GAME_SETS)
        fix = f"put the values in square brackets, with quotes around text, or use {sets}."
        raise Refused(Problem(binding.place, "this is neither a list nor a game set.", fix))
    if not values:
        raise Refused(Problem(binding.place, "the list is empty.", "give it at least one value."))
    seen = set()
    for text in map(spell, values):
        if text in seen:
            raise Refused(Problem(binding.place, f"{text} is repeated.", "list it once."))
        seen.add(text)
    return values

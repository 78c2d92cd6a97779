"""Replaces each `%macro` by its value."""

import dataclasses
from typing import Any

from ginrl.config import registry
from ginrl.config.hints import Invalid
from ginrl.config.statements import Binding, Macro, map_leaves, spell
from ginrl.errors import Problem, closest

MAX_VALUES = 1_000_000  # Macros that use macros can multiply without bound.
MAX_DEPTH = 32


@dataclasses.dataclass
class Expansion:
    bindings: list[Binding]  # Without the definitions.
    unused: list[Binding]  # Definitions that nothing uses.
    problems: list[Problem]


def expand_macros(bindings: list[Binding]) -> Expansion:
    """Expands the macros in `bindings`. As in gin, the last definition holds everywhere."""
    definitions = {binding.name: binding for binding in bindings if not binding.parameter}
    used: set[str] = set()
    budget = MAX_VALUES

    def expand(leaf: Any, chain: tuple[str, ...]) -> Any:
        nonlocal budget
        budget -= 1
        if budget < 0 or len(chain) > MAX_DEPTH:
            raise Invalid("the macros expand to too much.", "write the value out.")
        if not isinstance(leaf, Macro):
            return leaf
        if leaf.name in chain:
            raise Invalid(f"%{leaf.name} is defined by itself.", "give it a value.")
        if leaf.name not in definitions:
            return _constant(leaf, list(definitions))
        used.add(leaf.name)
        inner = (*chain, leaf.name)
        return map_leaves(lambda item: expand(item, inner), definitions[leaf.name].value)

    result = Expansion([], [], [])
    for binding in bindings:
        if binding.parameter and budget >= 0:
            try:
                value = map_leaves(lambda leaf: expand(leaf, ()), binding.value)
                result.bindings.append(dataclasses.replace(binding, value=value))
            except Invalid as error:
                result.problems.append(Problem(binding.place, error.cause, error.fix))
    result.unused = [binding for name, binding in definitions.items() if name not in used]
    return result


def _constant(macro: Macro, defined: list[str]) -> Any:
    """Returns a `gin.constant`'s value, or the macro itself if gin text cannot hold the value."""
    values = registry.constants(macro.name)
    if len(values) != 1:
        match = closest(macro.name, defined)
        raise Invalid(
            f"%{macro.name} is {'ambiguous' if values else 'not defined'}.",
            f"did you mean %{match}?" if match else f"add a line: {macro.name} = ...",
        )
    try:
        spell(values[0])
    except TypeError:
        return macro
    return values[0]

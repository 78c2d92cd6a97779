"""Finds what a name in a gin file means, or what its author meant."""

import inspect
from typing import Any

from ginrl.config import registry
from ginrl.config.hints import Invalid
from ginrl.config.registry import Entry
from ginrl.errors import closest


def find(selector: str) -> Entry:
    """Returns the configurable called `selector`, or raises Invalid.

    A user's own hides one of ours, so that a release can add a name without breaking programs.
    """
    matches = registry.matching(selector)
    matches = [entry for entry in matches if not entry.built_in] or matches
    if len(matches) == 1:
        return matches[0]
    if matches:
        names = " or ".join(entry.name for entry in matches)
        fix = f"write {names}, or give your own another name (and restart a notebook)."
        raise Invalid(f"{selector} names more than one thing.", fix)
    match = closest(selector.rpartition(".")[2], (entry.name for entry in registry.entries()))
    raise Invalid(
        f"nothing is called {selector}.",
        f"did you mean {match}?" if match else "if it is your own, import its module first.",
    )


def ours(selector: str) -> str:
    """Returns a selector that means our configurable of this name, even if a user's hides it."""
    matches = registry.matching(selector)
    hidden = [entry.name for entry in matches if entry.built_in and len(matches) > 1]
    return hidden[0] if hidden else selector


def find_owner(selector: str, parameter: str) -> Entry:
    """Returns the configurable that `selector.parameter` binds, or raises Invalid."""
    try:
        entry = find(selector)
    except Invalid as error:
        match = closest(f"{selector}.{parameter}", spellings(parameter))
        if match and not registry.matching(selector):
            raise Invalid(error.cause, f"did you mean {match}?") from None
        raise
    if parameter in entry.parameters or entry.takes_any_keyword:
        return entry
    near = closest(parameter, entry.parameters)
    matches = spellings(parameter)[:3] + ([f"{entry.name}.{near}"] if near else [])
    raise Invalid(
        f"{entry.name} has no parameter {parameter}.",
        f"did you mean {' or '.join(matches)}?"
        if matches
        else f"its parameters are: {', '.join(entry.parameters) or 'none'}.",
    )


def spellings(parameter: str) -> list[str]:
    """Returns every `Name.parameter` that has this parameter."""
    wanted = parameter.lower()
    return [f"{entry.name}.{wanted}" for entry in registry.entries() if wanted in entry.parameters]


def of_kind(kind: Any) -> list[Entry]:
    """Returns the registered classes that are a `kind`."""
    return [
        entry
        for entry in registry.entries()
        if inspect.isclass(entry.target)
        and issubclass(entry.target, kind)
        and not inspect.isabstract(entry.target)
    ]

"""A resolved config: every value of every part that the run uses."""

import contextlib
import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

from ginrl.config import registry
from ginrl.config.registry import Entry
from ginrl.config.statements import Binding, Macro, Reference, map_leaves, spell


@dataclass(frozen=True)
class Part:
    """A configurable, with all its arguments. References in them name other parts."""

    entry: Entry
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Config:
    """Builds its parts by itself, so it neither reads nor leaves any global gin state.

    Attributes:
        parts: by scoped name, the root first.
        bindings: the statement behind each value that the user bound.
        imports: modules that define users' parts.
        loose: parts of the user's that nothing refers to, but that their code may call.
    """

    parts: dict[str, Part]
    bindings: dict[str, Binding]
    imports: tuple[str, ...] = ()
    loose: tuple[str, ...] = ()

    @functools.cached_property
    def values(self) -> dict[str, Any]:
        """Every value by its name, such as "Replay.capacity"."""
        return {
            f"{name}.{parameter}": value
            for name, part in self.parts.items()
            for parameter, value in part.arguments.items()
        }

    def plain_values(self) -> dict[str, Any]:
        """Like `values`, but fit for JSON: what JSON lacks, such as references, is gin text."""

        def plain(leaf: Any) -> Any:
            in_json = leaf is None or isinstance(leaf, str | int | float)
            return leaf if in_json and leaf not in (float("inf"), -float("inf")) else spell(leaf)

        return {name: map_leaves(plain, value) for name, value in self.values.items()}

    def text(self) -> str:
        """Returns a complete gin file that resolves to this config."""
        blocks = [[f"import {module}" for module in self.imports]]
        for name, part in self.parts.items():
            blocks.append(
                [f"{name}.{key} = {spell(value)}" for key, value in part.arguments.items()]
            )
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"

    def place(self, name: str) -> str:
        """Returns how a message about the value called `name` begins."""
        if name in self.bindings:
            return self.bindings[name].place
        return f"{name} = {spell(self.values[name])} (the default)" if name in self.values else name

    def replace(self, values: dict[str, Any]) -> "Config":
        """Returns a copy with some plain values changed."""
        parts = dict(self.parts)
        for name, value in values.items():
            owner, _, parameter = name.rpartition(".")
            parts[owner] = Part(parts[owner].entry, {**parts[owner].arguments, parameter: value})
        return dataclasses.replace(self, parts=parts)

    def build(self, value: Any, task: Any = None) -> Any:
        """Returns `value` with its references made into objects. Parts that ask get `task`."""

        def build_leaf(leaf: Any) -> Any:
            if isinstance(leaf, Macro):
                return registry.constants(leaf.name)[0]
            if not isinstance(leaf, Reference):
                return leaf
            part = self.parts[leaf.name]
            target, arguments = part.entry.target, self.build(part.arguments, task)
            if part.entry.takes_task and task is not None:
                arguments[registry.TASK] = task
            return target(**arguments) if leaf.call else functools.partial(target, **arguments)

        return map_leaves(build_leaf, value)

    def visible_to_gin(self) -> contextlib.AbstractContextManager[set[str]]:
        """While this is open, users' own calls of their configurables get the bound values."""
        return registry.gin_bound(
            (name, self.build(value))
            for name, value in self.values.items()
            if name in self.bindings and not self.parts[name.rpartition(".")[0]].entry.built_in
        )

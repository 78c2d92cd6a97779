"""Gin statements as plain data, and their spelling as gin text."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Reference:
    """`@scope/selector`, or `@scope/selector()` when `call` is set."""

    selector: str
    scope: str = ""
    call: bool = True

    @property
    def name(self) -> str:
        return scoped(self.scope, self.selector)


@dataclass(frozen=True)
class Macro:
    """`%name`: a macro of the config, or a `gin.constant`."""

    name: str


@dataclass(frozen=True)
class Binding:
    """`scope/selector.parameter = value`. With no parameter, it defines a macro."""

    selector: str
    parameter: str
    value: Any
    origin: str  # A file and line, or a flag.
    scope: str = ""
    shipped: bool = field(default=False, kw_only=True)  # We wrote it, or translated it.

    @property
    def name(self) -> str:
        return ".".join(filter(None, [scoped(self.scope, self.selector), self.parameter]))

    @property
    def place(self) -> str:
        """How a message about this binding begins."""
        value = spell(self.value)
        return f"{self.origin}: {self.name} = {value if len(value) < 80 else value[:77] + '...'}"


@dataclass(frozen=True)
class Import:
    """`import module`."""

    module: str
    origin: str


Statement = Binding | Import


def scoped(scope: str, selector: str) -> str:
    return f"{scope}/{selector}" if scope else selector


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to everything in a gin value that is not a container."""
    if type(value) in (list, tuple):
        return type(value)(map_leaves(function, item) for item in value)
    if type(value) is dict:
        return {key: map_leaves(function, item) for key, item in value.items()}
    return function(value)


def spell(value: Any) -> str:
    """Returns gin text that parses back to `value`. Raises TypeError if there is none."""
    match value:
        case Reference():
            return f"@{value.name}{'()' * value.call}"
        case Macro():
            return f"%{value.name}"
        case list():
            return f"[{', '.join(map(spell, value))}]"
        case tuple():
            return f"({', '.join(map(spell, value))}{',' * (len(value) == 1)})"
        case dict():
            return f"{{{', '.join(f'{spell(k)}: {spell(v)}' for k, v in value.items())}}}"
        case float() if math.isinf(value):
            return "1e999" if value > 0 else "-1e999"  # Gin has no word for infinity.
    if type(value) in (type(None), bool, int, float, complex, str, bytes) and value == value:
        return repr(value)
    raise TypeError(f"gin cannot spell {value!r}")

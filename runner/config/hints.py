"""Checks a bound value against its parameter's annotation, and puts it in canonical form.

`Annotated` metadata that is callable is a further check: it returns the value or raises `Invalid`.
"""

import math
import types
import typing
from collections import abc
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from ginrl.config.statements import Macro, Reference, spell
from ginrl.errors import closest

MAX_INTEGER = 10**15


class Invalid(Exception):
    """A value that its parameter cannot take."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause, self.fix = cause, fix


@dataclass(frozen=True)
class Range:
    """Bounds on a number. Both are allowed values, unless they are marked open."""

    low: float
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False

    def __call__(self, value: float) -> float:
        above = value > self.low if self.open_low else value >= self.low
        below = value < self.high if self.open_high else value <= self.high
        if not (above and below):
            raise Invalid("the value is out of range.", f"use a value {self}.")
        return value

    def __str__(self) -> str:
        low = f"above {self.low:,}" if self.open_low else f"of {self.low:,} or more"
        if math.isinf(self.high):
            return low
        return f"{low}, {'below' if self.open_high else 'up to'} {self.high:,}"


Count = Annotated[int, Range(1)]
Whole = Annotated[int, Range(0)]
Positive = Annotated[float, Range(0, open_low=True)]
NonNegative = Annotated[float, Range(0)]
Fraction = Annotated[float, Range(0, 1)]
Decay = Annotated[float, Range(0, 1, open_high=True)]

_WORDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a finite number",
    str: "quoted text",
    type(None): "None",
}
_SEQUENCES = (tuple, list, abc.Sequence)
_UNIONS = (typing.Union, types.UnionType)


def conform(value: Any, hint: Any, refer: abc.Callable[[Any, Any], Any]) -> Any:
    """Returns `value` as `hint` wants it (1e6 as an int, a list as a tuple), or raises Invalid.

    Args:
        value: a gin value.
        hint: the parameter's annotation.
        refer: checks a value against a hint that is no plain type, and follows references.
    """
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(value, Macro):  # A gin.constant, which can be any object.
        return value
    if isinstance(hint, typing.TypeAliasType):
        return conform(value, _aliased(hint), refer)
    if origin is Annotated:
        try:
            value = conform(value, arguments[0], refer)
        except Invalid as error:
            raise Invalid(error.cause, f"use {describe(hint)}.") from None
        if not isinstance(value, Reference):
            for check in filter(callable, arguments[1:]):
                value = check(value)
        return value
    if origin in _UNIONS:
        return _conform_to_any(value, arguments, refer)
    if isinstance(value, Reference):
        return refer(value, hint)
    if origin is Literal:
        return _choose(value, arguments)
    if origin in _SEQUENCES:
        if not isinstance(value, list | tuple):
            raise Invalid("this takes a list.", f"use {describe(hint)}, such as [{spell(value)}].")
        fixed = origin is tuple and arguments[-1:] != (...,)
        if fixed and len(value) != len(arguments):
            raise Invalid(f"this takes {len(arguments)} values.", f"give {len(arguments)}.")
        hints = arguments if fixed else (arguments[:1] or (Any,)) * len(value)
        items = [conform(item, each, refer) for item, each in zip(value, hints, strict=True)]
        return items if origin is list else tuple(items)
    if hint in _WORDS:
        return _scalar(value, hint)
    return refer(value, hint)


def describe(hint: Any) -> str:
    """Returns what a parameter takes, in words."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        ranges = [str(item) for item in arguments[1:] if isinstance(item, Range)]
        return " ".join([describe(arguments[0]), *ranges])
    if origin in _UNIONS:
        return ", or ".join(map(describe, arguments))
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    if origin in _SEQUENCES and arguments:
        return f"a list, each item {describe(arguments[0])}"
    return _WORDS.get(hint) or f"a {getattr(hint, '__name__', hint)}"


def _aliased(alias: typing.TypeAliasType) -> Any:
    try:
        return alias.__value__
    except NameError:  # It names something imported only for type checkers.
        return Any


def _conform_to_any(value: Any, hints: tuple[Any, ...], refer: abc.Callable[..., Any]) -> Any:
    if value is None and type(None) in hints:
        return None
    errors = []
    for hint in sorted(hints, key=lambda hint: hint is type(None)):
        try:
            return conform(value, hint, refer)
        except Invalid as error:
            errors.append(error)
    raise errors[0]


def _choose(value: Any, choices: tuple[Any, ...]) -> Any:
    for choice in choices:
        if type(choice) is type(value) and str(choice).lower() == str(value).strip().lower():
            return choice
    match = closest(str(value), map(str, choices))
    listed = " or ".join(map(repr, choices))
    raise Invalid(f"this takes {listed}.", f"did you mean {match!r}?" if match else "use one.")


def _scalar(value: Any, kind: type) -> Any:
    if kind is bool and isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    is_number = type(value) in (int, float)
    if kind is int and is_number and abs(value) > MAX_INTEGER:
        raise Invalid("the number is too large.", f"use at most {MAX_INTEGER:.0e}.")
    if kind is int and is_number and value == int(value):
        return int(value)
    if kind is float and is_number and abs(value) < 1e308:
        return float(value)
    if kind is not float and type(value) is kind:
        return value
    raise Invalid(f"this takes {_WORDS[kind]}.", f"use {_WORDS[kind]}.")

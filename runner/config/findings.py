"""What a part can say about the relations between values, before the run starts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """A condition without which the run is refused.

    Yield it even when it holds: its fix also answers a value of the wrong type.

    Attributes:
        binding: the value to change, such as "Replay.capacity".
    """

    binding: str
    holds: bool
    cause: str
    fix: str


@dataclass(frozen=True)
class Note:
    """Something that the user would want to know about a value."""

    binding: str
    text: str


@dataclass(frozen=True)
class Unused:
    """A value without effect on this run. It is reported if it differs from its default."""

    binding: str
    reason: str


Finding = Rule | Note | Unused

"""The worksheet of a translation: Dopamine's bindings on one side, native ones on the other."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ginrl.config import registry
from ginrl.config.dopamine import names
from ginrl.config.dopamine.signatures import AGENTS, SIGNATURES, AgentClass, Inert, Only
from ginrl.config.hints import Invalid, conform
from ginrl.config.statements import Binding, Reference, spell
from ginrl.errors import Problem, closest

DEFAULT = "Dopamine's default"
_SAME: Any = object()


@dataclass(frozen=True)
class Setting(Binding):
    """A binding that remembers how its author spelled it, and when.

    Attributes:
        written: how a message about it begins.
        position: among the statements. Defaults come before them all.
    """

    written: str = ""
    position: int = -1

    @property
    def place(self) -> str:
        return self.written or super().place

    @property
    def is_bound(self) -> bool:
        return self.position >= 0

    @property
    def is_absent(self) -> bool:
        """Whether this stands for a parameter that the agent does not have."""
        return not self.selector


ABSENT = Setting("", "", None, DEFAULT)
IMPLIED = Setting("Dopamine", "", None, DEFAULT)  # The source of what has no parameter there.


def latest(*settings: Setting) -> Setting:
    """Returns the one that was bound last, or else the first that is not absent."""
    return max(settings, key=lambda setting: (setting.position, not setting.is_absent))


class Sheet:
    """Reading a Dopamine binding marks it as used. A native one takes the position of its source.

    Attributes:
        agent: if the config is Dopamine's, its agent, and Dopamine's defaults fill what is unbound.
            None if Dopamine's spellings only override a native config.
        missing: problems with what is not bound, which other problems may explain.
        consulted: the configurables of Dopamine's that this run would build.
    """

    def __init__(self, dopamine: list[Setting], native: list[Setting]) -> None:
        self.agent: AgentClass | None = None
        self.dopamine = {(s.scope, s.selector, s.parameter): s for s in dopamine}
        self.native = native
        self.problems: list[Problem] = []
        self.missing: list[Problem] = []
        self.notes: list[str] = []
        self.consulted: set[str] = set()
        self._used: set[tuple[str, str, str]] = set()

    def get(self, owners: str | Iterable[str], parameter: str, scope: str = "") -> Setting:
        """Returns the last binding of `parameter` on any owner, or the first owner's default."""
        found = [ABSENT]
        for owner in [owners] if isinstance(owners, str) else owners:
            self.consulted.add(owner)
            default = SIGNATURES[owner].get(parameter, Inert(""))
            if not isinstance(default, Inert | Only):
                keys = [k for s in (scope, "") if (k := (s, owner, parameter)) in self.dopamine]
                self._used.update(keys)
                unbound = Setting(owner, parameter, default, DEFAULT)
                found.append(self.dopamine[keys[0]] if keys else unbound)
        return latest(*found)

    def of_agent(self, parameter: str) -> Setting:
        """Returns what the agent gets for `parameter`."""
        if self.agent:
            return self.get(self.agent_owner(parameter) or (), parameter)
        own = f"{self.part('Runner.agent').selector}Agent"
        return self.get(own if own in ("SACAgent", "PPOAgent") else AGENTS, parameter)

    def agent_owner(self, parameter: str) -> str | None:
        """Returns the one class on which Dopamine's agent takes `parameter`."""
        lineage = self.agent.lineage if self.agent else ()
        return next((owner for owner in lineage if parameter in AGENTS[owner]), None)

    def unused(self) -> list[Setting]:
        return [setting for key, setting in self.dopamine.items() if key not in self._used]

    def put(self, name: str, source: Setting, value: Any = _SAME, *, anyway: bool = False) -> None:
        """Binds the native `name`. Over a native config, a default is left out unless `anyway`."""
        if source.is_bound or ((self.agent or anyway) and not source.is_absent):
            owner, _, parameter = name.rpartition(".")
            scope, _, selector = owner.rpartition("/")
            # The names that we write mean our parts. A reference that is handed on is the user's.
            shipped = value is not _SAME or not isinstance(source.value, Reference)
            value = source.value if value is _SAME else value
            renamed = dataclasses.replace(source, scope=scope, selector=selector)
            self.native.append(
                dataclasses.replace(renamed, parameter=parameter, value=value, shipped=shipped)
            )

    def copy(self, owner: str, parameters: str) -> None:
        """Hands parameters of the agent's to the native `owner`, under the same names."""
        for parameter in parameters.split():
            self.put(f"{owner}.{parameter}", self.of_agent(parameter))

    def put_part(self, name: str, source: Setting, parts: Mapping[Any, str | None]) -> None:
        """Binds `name` to the part that the value of `source` stands for."""
        if not source.is_absent and (key := self.choice(source, parts)) is not None:
            part = parts[key]
            self.put(name, source, part and Reference(part))

    def winner(self, name: str) -> Setting:
        """Returns the native binding of `name` that applies so far."""
        owner, _, parameter = name.rpartition(".")
        scope, _, selector = owner.rpartition("/")
        rivals = [
            s
            for s in reversed(self.native)
            if (s.parameter, s.selector.rpartition(".")[2]) == (parameter, selector)
            and s.scope in ("", scope)
        ]
        return latest(*rivals, ABSENT)

    def value(self, name: str) -> Any:
        """Returns the native value of `name` so far, bound or by default."""
        if not (winner := self.winner(name)).is_absent:
            return winner.value
        owner, _, parameter = name.rpartition("/")[2].rpartition(".")
        found = [entry.parameters.get(parameter) for entry in registry.matching(owner)]
        return found[0].default if found and found[0] else None

    def part(self, name: str) -> Reference:
        """Returns the part that the native `name` holds so far, by its short name."""
        value = self.value(name)
        if isinstance(value, Reference):
            return Reference(value.selector.rpartition(".")[2], value.scope)
        return Reference(type(value).__name__)

    def checked(self, setting: Setting, hint: Any) -> Any:
        """Returns the value of `setting`, or None after refusing it."""

        def refuse_part(*_: Any) -> None:
            raise Invalid("this takes a plain value, not a part.", "write the value.")

        try:
            return None if setting.is_absent else conform(setting.value, hint, refuse_part)
        except Invalid as error:
            self.refuse(setting, error.cause, error.fix)
            return None

    def choice(self, setting: Setting, choices: Iterable[Any]) -> Any:
        """Returns the choice that `setting` names, or None after refusing it."""
        value, choices = setting.value, list(choices)
        if isinstance(choices[0], bool):
            return bool(value) if value in (0, 1) else self.checked(setting, bool)
        if isinstance(value, Reference):
            value = None if is_users(value.selector) else names.stock_name(value.selector)
        for choice in choices:
            if str(choice).lower() == str(value).strip().lower():
                return choice
        written = spell(setting.value)
        feature = names.lab_feature(written)
        options = sorted(choices, key=lambda c: c != closest(written.strip("@()'"), choices))[:14]
        self.refuse(
            setting,
            f"this needs {feature}, which ginrl lacks."
            if feature
            else f"ginrl has no counterpart of {written}, which may be a fork's.",
            f"use one of Dopamine's own, such as: {', '.join(options)}.",
        )
        return None

    def require(self, name: str, spelling: str, example: str) -> None:
        """Refuses a Dopamine config that leaves the native `name` unbound."""
        if self.agent and self.winner(name).value is None:
            cause = "Dopamine requires this, and it is not bound."
            self.missing.append(Problem(spelling, cause, f"add a line: {spelling} = {example}"))

    def refuse(self, setting: Setting, cause: str, fix: str) -> None:
        self.problems.append(Problem(setting.place, cause, fix))

    def note(self, setting: Setting, text: str) -> None:
        self.notes.append(f"{setting.place}: {text}.")

    def note_no_effect(self, setting: Setting, reason: str) -> None:
        if setting.is_bound:
            self.notes.append(f"{setting.place} has no effect: {reason}.")


def is_native(value: Any) -> bool:
    """Whether `value` refers to one of our parts, or to one of the user's."""
    if not isinstance(value, Reference) or not registry.matching(value.selector):
        return False
    return is_users(value.selector) or not names.stock_name(value.selector)


def is_users(selector: str) -> bool:
    """Whether an imported module registers this name. Then it is not Dopamine's."""
    theirs = ("ginrl.", "dopamine.", "tf.")
    return any(not entry.selector.startswith(theirs) for entry in registry.matching(selector))

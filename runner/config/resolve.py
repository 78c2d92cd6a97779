"""Follows references from the root part, and gives each parameter its checked value."""

import importlib
import inspect
import sys
import traceback
import typing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ginrl.config import names, registry
from ginrl.config.frozen import Config, Part
from ginrl.config.hints import Invalid, conform, describe
from ginrl.config.macros import expand_macros
from ginrl.config.read import Source
from ginrl.config.registry import REQUIRED, Entry, Parameter
from ginrl.config.statements import Binding, Import, Reference, map_leaves, scoped, spell
from ginrl.errors import Problem, closest

ROOT = Reference("ginrl.experiment.runner.Runner")
MAX_PART_DEPTH = 32


@dataclass
class Resolution:
    """A config, and what was wrong on the way to it.

    Attributes:
        config: holds the default in place of each invalid value, so that checking can go on.
        problems: those that belong to no value.
        invalid: by value name, the problem with what was bound.
        complete: whether every part has all that it needs to be built.
    """

    config: Config
    problems: list[Problem] = field(default_factory=list)
    invalid: dict[str, Problem] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    complete: bool = True

    @property
    def root(self) -> str:
        return next(iter(self.config.parts))


def resolve(source: Source) -> Resolution:
    """Resolves `source`, importing the modules that it names. Faults are collected, not raised."""
    registry.load_built_ins()
    imports = [s for s in source.statements if isinstance(s, Import)]
    expansion = expand_macros([s for s in source.statements if isinstance(s, Binding)])
    resolver = _Resolver()
    result = resolver.result
    result.notes += source.notes
    result.problems += [*source.problems, *filter(None, map(run_import, imports))]
    result.problems += expansion.problems
    resolver.accept(expansion.bindings)
    resolver.follow(ROOT, scope="", defaults={}, chain=())
    loose = resolver.sweep_up()
    for macro in expansion.unused:
        resolver.question(macro)

    parts = result.config.parts
    homes = [part.entry.target.__module__ for part in parts.values() if not part.entry.built_in]
    modules = dict.fromkeys([*(s.module for s in imports), *homes])
    kept = tuple(m for m in modules if m != "__main__" and m in sys.modules)
    result.config = Config(parts, result.config.bindings, kept, loose)
    return result


def run_import(statement: Import) -> Problem | None:
    """Imports a module, also from the working directory. Returns what went wrong."""
    if str(Path.cwd()) not in sys.path:  # `python -m ginrl` has it already; the script does not.
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        importlib.import_module(statement.module)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError)
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if missing else f" ({frame.filename}:{frame.lineno})"
        return Problem(
            f"{statement.origin}: import {statement.module}",
            f"{type(error).__name__}: {error}{where}.",
            "install it, or run from the folder that holds it." if missing else "mend the module.",
        )
    return None


def _with_our_names(binding: Binding) -> Binding:
    def rename(leaf: Any) -> Any:
        is_reference = isinstance(leaf, Reference)
        return replace(leaf, selector=names.ours(leaf.selector)) if is_reference else leaf

    selector, value = names.ours(binding.selector), map_leaves(rename, binding.value)
    return replace(binding, selector=selector, value=value)


class _Resolver:
    def __init__(self) -> None:
        self.result = Resolution(Config({}, {}))
        self._table: dict[tuple[str, str, str], Binding] = {}  # By scope, selector and parameter.
        self._reached: set[tuple[str, str, str]] = set()
        self._defaults: dict[str, dict[str, Any]] = {}

    def accept(self, bindings: list[Binding]) -> None:
        for binding in (_with_our_names(each) if each.shipped else each for each in bindings):
            try:
                entry = names.find_owner(binding.selector, binding.parameter)
                self._table[binding.scope, entry.selector, binding.parameter] = binding
            except Invalid as error:
                self.result.problems.append(Problem(binding.place, error.cause, error.fix))

    def follow(
        self, reference: Reference, scope: str, defaults: dict[str, Any], chain: tuple[str, ...]
    ) -> Reference:
        """Resolves the part that `reference` names, and returns the reference in canonical form.

        Args:
            reference: as written.
            scope: that of the part which holds the reference. As in gin, it is handed down.
            defaults: replace the part's own defaults.
            chain: the parts that led here.
        """
        entry = names.find(reference.selector)
        reference = Reference(entry.name, reference.scope or scope, reference.call)
        name = reference.name
        if name in chain or len(chain) > MAX_PART_DEPTH:
            raise Invalid(f"{name} would contain itself.", "give the inner one a scope.")
        if name not in self.result.config.parts:
            part = self.result.config.parts[name] = Part(entry, {})
            self._defaults[name] = defaults
            extra = [key for _, selector, key in self._table if selector == entry.selector]
            parameters = dict.fromkeys(extra, Parameter(Any, None)) | entry.parameters
            for key in dict.fromkeys([*entry.parameters, *extra]):
                default = defaults.get(key, parameters[key].default)
                slot = _Slot(self, reference, key, default, (*chain, name))
                part.arguments.update(slot.fill(parameters[key].hint, entry))
        return reference

    def is_taken(self, name: str, defaults: dict[str, Any]) -> bool:
        """Whether a part of this name already exists with other defaults."""
        return self._defaults.get(name, defaults) != defaults

    def lookup(self, scope: str, entry: Entry, parameter: str) -> Binding | None:
        """Returns the binding that applies: the nearest class's, in the innermost scope."""
        levels = scope.split("/") if scope else []
        for owner in entry.lineage:
            for depth in range(len(levels), -1, -1):
                key = ("/".join(levels[:depth]), owner.selector, parameter)
                if key in self._table:
                    self._reached.add(key)
                    return self._table[key]
        return None

    def sweep_up(self) -> tuple[str, ...]:
        """Notes the bindings that nothing reached. Returns the users' parts among them."""
        used = {part.entry.selector for part in self.result.config.parts.values()}
        loose = []
        for key, binding in self._table.items():
            entry = names.find(key[1])
            if key not in self._reached and not entry.built_in and key[1] not in used:
                reference = Reference(key[1], binding.scope, call=False)
                loose.append(self.follow(reference, "", {}, ()).name)
        for key, binding in self._table.items():
            if key not in self._reached:
                self.result.notes.append(f"{binding.place} has no effect: {self._why(key)}.")
        return tuple(loose)

    def question(self, macro: Binding) -> None:
        """Reports a macro that nothing uses. Most often it was meant as a binding."""
        in_use = self.result.config.values
        meant = [name for name in in_use if name.endswith(f".{macro.selector.lower()}")]
        if meant := meant or names.spellings(macro.selector):
            cause = "without its owner's name this defines a macro, which nothing uses."
            fix = f"write {' or '.join(f'{name} = {spell(macro.value)}' for name in meant[:3])}"
            self.result.problems.append(Problem(macro.place, cause, fix))
        else:
            self.result.notes.append(f"{macro.place} has no effect: nothing uses %{macro.name}.")

    def _why(self, key: tuple[str, str, str]) -> str:
        scope, selector, _ = key
        parts = self.result.config.parts
        uses = [name for name, part in parts.items() if part.entry.selector == selector]
        name = names.find(selector).name
        if not uses:
            return f"this run uses no {name}"
        return f"this run's {name} is {closest(scoped(scope, name), uses) or uses[0]}"


@dataclass
class _Slot:
    """One parameter of one part."""

    resolver: _Resolver
    owner: Reference
    parameter: str
    default: Any
    chain: tuple[str, ...]

    def fill(self, hint: Any, entry: Entry) -> dict[str, Any]:
        """Returns the parameter with its value, or nothing if it is left to the part."""
        result, name = self.resolver.result, f"{self.owner.name}.{self.parameter}"
        binding = self.resolver.lookup(self.owner.scope, entry, self.parameter)
        if binding:
            result.config.bindings[name] = binding
            try:
                return {self.parameter: conform(binding.value, hint, self._refer)}
            except Invalid as error:
                result.invalid[name] = Problem(binding.place, error.cause, error.fix)
        if self.default is REQUIRED:
            if self.owner.call:
                result.complete = False
                problem = Problem(name, "this is required, and is not bound.", _offer(hint))
                result.invalid.setdefault(name, problem)
            return {}
        if part := registry.entry_of(self.default) or registry.entry_of(type(self.default)):
            reference = Reference(part.selector, call=part.target is type(self.default))
            return {self.parameter: self._refer(reference, Any)}
        try:
            spell(self.default)
        except TypeError:
            return {}
        return {self.parameter: self.default}

    def _refer(self, value: Any, hint: Any) -> Any:
        if not isinstance(value, Reference):
            if _is_kind_of_part(hint):
                raise Invalid("this takes a part, which is written with @.", _offer(hint))
            return map_leaves(
                lambda leaf: self._refer(leaf, Any) if isinstance(leaf, Reference) else leaf, value
            )
        entry = names.find(value.selector)
        scope, defaults = value.scope or self.owner.scope, {}
        if entry.target is type(self.default):  # `MLP(hidden=(64, 64))` as a default.
            defaults = {
                key: getattr(self.default, key)
                for key, parameter in entry.parameters.items()
                if getattr(self.default, key, parameter.default) != parameter.default
            }
            if self.resolver.is_taken(scoped(scope, entry.name), defaults):
                scope = scoped(scope, self.parameter)
        reference = Reference(entry.selector, scope, _is_called(value, entry, hint))
        return self.resolver.follow(reference, scope, defaults, self.chain)


def _is_kind_of_part(hint: Any) -> bool:
    is_class = inspect.isclass(hint) and hint.__module__ not in ("builtins", "typing")
    return is_class and not getattr(hint, "_is_protocol", False) and bool(names.of_kind(hint))


def _is_called(reference: Reference, entry: Entry, hint: Any) -> bool:
    """Checks that `entry` suits `hint`. Where only one of `@X` and `@X()` can, takes that one."""
    hint = typing.get_origin(hint) or hint
    if hint in (bool, int, float, str, tuple, list, typing.Literal) and not reference.call:
        raise Invalid("this takes a plain value, not a part.", "write the value.")
    if hint in (bool, int, float, str, tuple, list) and inspect.isclass(entry.target):
        raise Invalid("this takes a plain value, not a part.", f"use {describe(hint)}.")
    if not _is_kind_of_part(hint):
        return reference.call
    if inspect.isclass(entry.target):
        if not issubclass(entry.target, hint):
            raise Invalid(f"{entry.name} is no subclass of {hint.__name__}.", _offer(hint))
        if missing := getattr(entry.target, "__abstractmethods__", None):
            raise Invalid(f"{entry.name} lacks {', '.join(sorted(missing))}.", "define them.")
        return True
    # A function either stands in for a part that has only `__call__`, or makes the part.
    return getattr(hint, "__abstractmethods__", None) != {"__call__"} or (
        reference.call and all(p.default is not REQUIRED for p in entry.parameters.values())
    )


def _offer(hint: Any) -> str:
    if _is_kind_of_part(hint):
        return f"bind it to {' or '.join(f'@{entry.name}()' for entry in names.of_kind(hint))}."
    return f"bind it to {describe(hint)}."

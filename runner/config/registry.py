"""The configurables that gin knows, and their parameters.

Gin has no public view of its registry, so this is the one file that reads its internals.
"""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import sys
import typing
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import gin
from gin import config as gin_internals

BUILT_IN_MODULES = ("ginrl.experiment.runner", "ginrl.envs", "ginrl.agents")
TASK = "task"  # The runner passes the task to any part with a parameter of this name.
REQUIRED: Any = inspect.Parameter.empty
_UNKNOWN = (str, typing.ForwardRef)  # Annotations that could not be evaluated.


@typing.dataclass_transform(kw_only_default=True, frozen_default=True)
def configurable[T: Callable[..., Any]](target: T) -> T:
    """Lets gin files name a function or class, and bind its parameters.

    A class without an `__init__` of its own becomes a frozen, keyword-only dataclass. Defining the
    same name again, as a rerun notebook cell does, replaces it.
    """
    if inspect.isclass(target) and "__init__" not in vars(target):
        dataclass(frozen=True, kw_only=True)(target)
    previous, gin_internals._INTERACTIVE_MODE = gin_internals._INTERACTIVE_MODE, True
    try:
        gin.register(target)
    finally:
        gin_internals._INTERACTIVE_MODE = previous
    return target


@dataclass(frozen=True)
class Parameter:
    hint: Any
    default: Any


@dataclass(frozen=True)
class Entry:
    """A registered function or class."""

    selector: str  # With its whole module path.
    target: Callable[..., Any]

    @property
    def name(self) -> str:
        """The shortest selector that names nothing else."""
        return gin_internals._REGISTRY.minimal_selector(self.selector)

    @property
    def built_in(self) -> bool:
        return self.selector.startswith("ginrl.")

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Those that a gin file may bind."""
        record = gin_internals._REGISTRY[self.selector]
        return {
            name: parameter
            for name, parameter in _parameters(self.target).items()
            if name != TASK
            and name in (record.allowlist or [name])
            and name not in (record.denylist or [])
        }

    @property
    def takes_task(self) -> bool:
        return TASK in _parameters(self.target)

    @property
    def takes_any_keyword(self) -> bool:
        return any(p.kind is p.VAR_KEYWORD for p in _signature(self.target).parameters.values())

    @property
    def lineage(self) -> list["Entry"]:
        """This entry, then its registered base classes: as in gin, their bindings reach it."""
        bases = map(entry_of, getattr(self.target, "__mro__", ())[1:])
        return [self, *filter(None, bases)]


def load_built_ins() -> None:
    for module in BUILT_IN_MODULES:
        importlib.import_module(module)


def entries() -> list[Entry]:
    return [
        Entry(selector, record.wrapped)
        for selector, record in gin_internals._REGISTRY.items()
        if not selector.startswith("gin.")
    ]


def matching(selector: str) -> list[Entry]:
    """Returns the entries whose full name ends in `selector`."""
    records = gin_internals._REGISTRY.get_all_matches(selector)
    return [Entry(record.selector, record.wrapped) for record in records]


def entry_of(target: Any) -> Entry | None:
    if not (inspect.isclass(target) or inspect.isfunction(target)):
        return None
    record = gin_internals._INVERSE_REGISTRY.get(inspect.unwrap(target))
    return Entry(record.selector, record.wrapped) if record else None


def constants(name: str) -> list[Any]:
    """Returns the values of the `gin.constant`s that `%name` may mean."""
    return gin_internals._CONSTANTS.get_all_matches(name)


@contextlib.contextmanager
def gin_bound(values: Iterable[tuple[str, Any]]) -> Iterator[set[str]]:
    """Gives gin these bindings alone, then puts back what it had.

    This serves `@gin.configurable` code that users call themselves. Once the block ends, the set
    that it yields holds the full selectors of the configurables that were called.
    """
    tables = (gin_internals._CONFIG, gin_internals._OPERATIVE_CONFIG)
    saved = [dict(table) for table in tables]
    called: set[str] = set()
    try:
        for table in tables:
            table.clear()
        with gin.unlock_config():
            for name, value in values:
                gin.bind_parameter(name, value)
        yield called
        called.update(selector for _, selector in gin_internals._OPERATIVE_CONFIG)
    finally:
        for table, content in zip(tables, saved, strict=True):
            table.clear()
            table.update(content)


def gin_bindings() -> dict[Any, Any]:
    """Returns what gin has been given here, for `adopt_gin_bindings` in another process."""
    return dict(gin_internals._CONFIG)


def adopt_gin_bindings(bindings: dict[Any, Any]) -> None:
    gin_internals._CONFIG.update(bindings)


@functools.cache
def _signature(target: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(target, eval_str=True)
    except NameError:  # An annotation names something imported only for type checkers.
        if sys.version_info >= (3, 14):  # It then needs no quotes.
            from annotationlib import Format

            return inspect.signature(target, annotation_format=Format.FORWARDREF)
        return inspect.signature(target)
    except ValueError:  # Written in C.
        return inspect.Signature()


@functools.cache
def _parameters(target: Callable[..., Any]) -> dict[str, Parameter]:
    fields = dataclasses.fields(target) if dataclasses.is_dataclass(target) else ()
    factories = {f.name: f.default_factory for f in fields if callable(f.default_factory)}
    from_flax = ("parent", "name") if hasattr(target, "is_initializing") else ()
    return {
        name: Parameter(
            Any if p.annotation is p.empty or isinstance(p.annotation, _UNKNOWN) else p.annotation,
            REQUIRED
            if p.default is gin.REQUIRED
            else (factories[name]() if name in factories else p.default),
        )
        for name, p in _signature(target).parameters.items()
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and name not in from_flax
    }

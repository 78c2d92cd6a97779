"""Turns any state into JSON and arrays, and back, without pickle."""

import collections
import copy
import dataclasses
import functools
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ginrl.replay import ReplayStore

_SEQUENCES: dict[str, Any] = {"tuple": tuple, "list": list, "set": set}


@dataclass
class Snapshot:
    """A saved state.

    Attributes:
        tree: JSON. Each node but a plain scalar is a list that starts with its kind.
        arrays: the tree refers to them by their index.
        files: what the state refers to, relative to the run folder.
    """

    tree: Any = None
    arrays: list[np.ndarray] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def capture(state: Any, root: Path) -> Snapshot:
    """Returns a snapshot that shares memory with `state`. Paths in it must lie under `root`."""
    encode = _Encoder(root)
    return Snapshot(encode(state, "state"), encode.arrays, encode.files)


def restore(template: Any, tree: Any, arrays: list[np.ndarray], root: Path) -> Any:
    """Returns the state that `tree` describes.

    `template` is a fresh state. Its generators, and its objects with `load_state_dict`, are
    restored in place. A state of only containers, arrays and numbers needs none.
    """
    decode = _Decoder(arrays, root)
    restored = decode(template, tree)
    for generator, state in decode.generators:  # A defaultdict's factory may have drawn since.
        _set_generator(generator, state)
    return restored


# These are classes since a closure that calls itself is a cycle, which would keep every array alive
# until the garbage collector came.
class _Encoder:
    def __init__(self, root: Path) -> None:
        self.arrays: list[np.ndarray] = []
        self.files: list[str] = []
        self._root = root
        self._stored: dict[int, tuple[int, Any]] = {}  # Holds each array, so its id stays its own.

    def __call__(self, value: Any, where: str) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, Future):
            return self(value.result(), where)
        if isinstance(value, jax.Array):
            if jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
                return ["key", self._store(jax.random.key_data(value), where)]
            return ["jax", self._store(value, where)]
        if isinstance(value, np.ndarray | np.generic):
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return [kind, self._store(value, where)]
        if isinstance(value, bytes):
            return ["bytes", self._store(np.frombuffer(value, np.uint8), where)]
        if isinstance(value, Path):
            self.files.append(value.relative_to(self._root).as_posix())
            return ["file", self.files[-1]]
        if isinstance(value, np.random.Generator):
            return ["generator", self(_generator_state(value), where)]
        if hasattr(value, "state_dict"):
            return ["object", self(value.state_dict(), where)]
        if (fields := _fields(value)) is not None:
            name = f"{type(value).__module__}:{type(value).__qualname__}"
            return ["record", {k: self(v, f"{where}.{k}") for k, v in fields.items()}, name]
        if isinstance(value, dict):
            items = value.items()
            return ["dict", [[self(k, where), self(v, f"{where}[{k!r}]")] for k, v in items]]
        if isinstance(value, collections.deque):
            return ["deque", self(list(value), where), value.maxlen]
        if type(value).__name__ in _SEQUENCES:
            return [type(value).__name__, [self(item, f"{where}[...]") for item in value]]
        raise TypeError(
            f"{where} is a {type(value).__name__}, which cannot be saved: keep it on the agent if "
            "it never changes, or give it state_dict and load_state_dict methods"
        )

    def _store(self, value: Any, where: str) -> int:
        if id(value) not in self._stored:
            self._stored[id(value)] = len(self.arrays), value
            self.arrays.append(np.asarray(value))
            if self.arrays[-1].dtype.hasobject:
                raise TypeError(f"{where} is an array of objects, which cannot be saved")
        return self._stored[id(value)][0]


class _Decoder:
    def __init__(self, arrays: list[np.ndarray], root: Path) -> None:
        self.generators: list[tuple[np.random.Generator, dict[str, Any]]] = []
        self._arrays, self._root = arrays, root

    def __call__(self, old: Any, node: Any) -> Any:
        match node:
            case ["array" | "scalar" | "jax" | "key" | "bytes" as kind, index]:
                return _FROM_ARRAY[kind](self._arrays[index])
            case ["file", name]:
                if not is_inside_run(name):
                    raise ValueError(f"{name} is outside the run")
                return self._root / name
            case ["generator", state]:
                generator = old if isinstance(old, np.random.Generator) else np.random.default_rng()
                self.generators.append((generator, self(None, state)))
                return _set_generator(*self.generators[-1])
            case ["object", state]:
                if not hasattr(old, "load_state_dict"):
                    raise ValueError("`start` must make each object that has a state_dict")
                old.load_state_dict(self(None, state))
                return old
            case ["record", fields, name]:
                known = _fields(old)
                values = {k: self((known or {}).get(k), v) for k, v in fields.items()}
                return _refill(_blank_record(name) if known is None else old, values)
            case ["dict", items]:
                known = old if isinstance(old, dict) else {}
                pairs = [(self(None, key), value) for key, value in items]
                values = {key: self(_entry(known, key, value), value) for key, value in pairs}
                result = copy.copy(known)  # So a defaultdict stays one.
                result.clear()
                result.update(values)
                return result
            case ["deque", items, maxlen]:
                return collections.deque(self(None, items), maxlen)
            case ["tuple" | "list" | "set" as kind, items]:
                olds = iter(old if isinstance(old, list | tuple) else ())
                return _SEQUENCES[kind](self(next(olds, None), item) for item in items)
        return node


def _entry(fresh: dict[Any, Any], key: Any, node: Any) -> Any:
    """Returns the template for a saved entry, which a defaultdict makes if the entry needs one."""
    needs_template = isinstance(node, list) and node[0] in ("dict", "object", "record")
    factory = getattr(fresh, "default_factory", None)
    return factory() if needs_template and factory and key not in fresh else fresh.get(key)


def is_inside_run(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def walk(state: Any) -> Iterator[Any]:
    """Yields the arrays, numbers and other objects in a state."""
    children = state if isinstance(state, dict) else _fields(state)
    if children is None and not isinstance(state, list | tuple | collections.deque):
        yield state
        return
    for child in state if children is None else children.values():
        yield from walk(child)


def stores_in(state: Any) -> list[ReplayStore]:
    return [leaf for leaf in walk(state) if isinstance(leaf, ReplayStore)]


_FROM_ARRAY: dict[str, Any] = {
    "array": np.array,
    "scalar": lambda array: array[()],
    "jax": jnp.array,
    "key": lambda array: jax.random.wrap_key_data(jnp.array(array)),
    "bytes": np.ndarray.tobytes,
}


def _generator_state(generator: np.random.Generator) -> dict[str, Any]:
    """`spawn` draws on the seed sequence, which NumPy leaves out of a generator's state."""
    if seeds := getattr(generator.bit_generator.seed_seq, "state", None):
        for name in ("entropy", "spawn_key"):  # They hold whatever kind of integer was given.
            seeds[name] = [int(word) for word in np.array(seeds[name], object).flat]
    return {**generator.bit_generator.state, "seeds": seeds}


def _set_generator(generator: np.random.Generator, state: dict[str, Any]) -> np.random.Generator:
    state = dict(state)
    if seeds := state.pop("seeds", None):  # Older checkpoints lack them.
        sequence: Any = generator.bit_generator.seed_seq
        sequence.__init__(**seeds)  # Its fields are read-only, and it cannot be replaced.
    generator.bit_generator.state = state
    return generator


def _fields(value: Any) -> dict[str, Any] | None:
    """Returns the fields of a dataclass or a named tuple, and None for anything else."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return None


def _blank_record(name: str) -> Any:
    """Makes a record that a fresh state lacks. It imports nothing and runs no `__init__`."""
    module, _, path = name.partition(":")
    kind: Any = functools.reduce(
        lambda at, key: vars(at)[key], path.split("."), sys.modules[module]
    )
    if issubclass(kind, tuple):
        return tuple.__new__(kind, [None] * len(kind._fields))
    if not dataclasses.is_dataclass(kind):
        raise ValueError(f"{name} is not a dataclass")
    return object.__new__(kind)  # type: ignore[arg-type]


def _refill(record: Any, values: dict[str, Any]) -> Any:
    if isinstance(record, tuple):
        return record._replace(**values)  # type: ignore[attr-defined]
    record = copy.copy(record)  # A fresh state may hold one record in two places.
    for name, value in values.items():
        object.__setattr__(record, name, value)
    return record

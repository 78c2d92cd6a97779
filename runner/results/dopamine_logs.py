"""Reads the pickles in Dopamine's logs/ folders, as plain data only."""

import io
import pickle
import re
import statistics
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ginrl.errors import Damaged

MAX_BYTES = 256 << 20  # A full Atari run writes a few megabytes.
_LOG = re.compile(r"log_(\d+)")
_ITERATION = re.compile(r"iteration_(\d+)")


def is_log(name: str) -> bool:
    return bool(_LOG.fullmatch(name))


def read_rows(directory: Path) -> list[dict[str, float]]:
    """Returns rows like those of iterations.csv. Raises Damaged.

    Each file holds all iterations so far, so only the newest is read, unless it is cut short.
    """
    logs = (path for path in directory.iterdir() if is_log(path.name))
    faults = []
    for path in sorted(logs, key=lambda path: int(path.name[4:]), reverse=True):
        if path.stat().st_size > MAX_BYTES:
            raise Damaged(path, f"is over the limit of {MAX_BYTES >> 20} MiB")
        try:
            data = io.BytesIO(path.read_bytes())
            return _rows(_PlainData(data, encoding="latin1").load())  # Python 2 wrote some.
        except _NotPlain as error:
            raise Damaged(path, f"holds {error}, and only plain data is read") from None
        except Exception as error:  # Broken pickles raise nearly anything.
            faults.append(Damaged(path, f"is not a log of Dopamine's ({error!r:.100})"))
    raise faults[0] if faults else Damaged(directory, "holds no log")


def _rows(log: dict[str, dict[str, list[float]]]) -> list[dict[str, float]]:
    numbered = {int(found[1]): log[key] for key in log if (found := _ITERATION.fullmatch(key))}
    if not numbered:
        raise ValueError("no iteration")
    rows, step = [], 0
    for iteration, values in sorted(numbered.items()):
        step += int(sum(values["train_episode_lengths"]))
        row: dict[str, float] = {"iteration": iteration, "step": step}
        for phase in ("train", "eval"):
            if returns := values.get(f"{phase}_episode_returns"):
                row[f"{phase}_return"] = statistics.fmean(returns)
                row[f"{phase}_episodes"] = len(returns)
        if speeds := values.get("train_average_steps_per_second"):
            row["train_steps_per_second"] = statistics.fmean(speeds)
        rows.append(row)
    return rows


class _NotPlain(Exception):
    """Names what the pickle asked for."""


class _PlainData(pickle._Unpickler):
    """Imports nothing. NumPy's scalars, which many logs hold, are decoded by the code below.

    This is the unpickler in Python: one bad byte can make the one in C fill gigabytes of memory.
    """

    # A bytearray, too, would be allocated at whatever size the file states.
    dispatch: ClassVar = pickle._Unpickler.dispatch.copy()
    del dispatch[pickle.BYTEARRAY8[0]]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("numpy", "dtype"):
            return lambda code, *_: _NumberType(code)
        if module in ("numpy.core.multiarray", "numpy._core.multiarray") and name == "scalar":
            return lambda kind, data: kind.decode(data)
        raise _NotPlain(f"{module}.{name}")


class _NumberType:
    def __init__(self, code: str) -> None:
        if not re.fullmatch(r"[biuf][1248]", code):
            raise _NotPlain(f"the NumPy type {code}")
        self._dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._dtype = self._dtype.newbyteorder(state[1])

    def decode(self, data: bytes | str) -> float:
        raw = data.encode("latin1") if isinstance(data, str) else data
        return np.frombuffer(raw, self._dtype).item()

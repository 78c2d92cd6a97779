"""A snapshot as a file: one line of JSON, the arrays' bytes, and a CRC-32 of all of that."""

import json
import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ginrl import files
from ginrl.errors import Damaged
from ginrl.experiment.snapshot import Snapshot, is_inside_run

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def write(path: Path, snapshot: Snapshot) -> None:
    layout = [[_describe(array.dtype), array.shape] for array in snapshot.arrays]
    header = json.dumps({"files": snapshot.files, "arrays": layout, "tree": snapshot.tree})
    pieces: list[Any] = [f"{header}\n".encode()]
    pieces += [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in snapshot.arrays]
    checksum = 0
    with files.replacing(path) as file:
        for piece in pieces:
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
        file.write(checksum.to_bytes(4, "little"))


def read(path: Path) -> Snapshot:
    """Returns read-only arrays. Raises Damaged."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise Damaged(path, "is missing") from None
    if len(data) < 5 or zlib.crc32(memoryview(data)[:-4]) != int.from_bytes(data[-4:], "little"):
        raise Damaged(path, "is damaged: it fails its checksum")
    try:
        offset = data.index(b"\n") + 1
        header, arrays = json.loads(data[:offset]), []
        for description, shape in header["arrays"]:
            flat = np.frombuffer(data, npy.descr_to_dtype(description), math.prod(shape), offset)
            arrays.append(flat.reshape(shape))
            offset += flat.nbytes
        return Snapshot(header["tree"], arrays, header["files"])
    except MALFORMED as error:
        raise Damaged(path, f"is not a checkpoint ({error})") from error


def referred_files(path: Path) -> list[str]:
    """Returns the files that a snapshot refers to, without reading its arrays; none if damaged."""
    try:
        with path.open("rb") as file:
            names = json.loads(file.readline())["files"]
        return [name for name in names if is_inside_run(name)]
    except (FileNotFoundError, *MALFORMED):
        return []


def _describe(dtype: np.dtype) -> object:
    is_added_by_jax = dtype.kind == "V" and not dtype.names  # Such as bfloat16.
    return dtype.name if is_added_by_jax else npy.dtype_to_descr(dtype)

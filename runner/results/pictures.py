"""The pictures and clips that a run draws for its report."""

import base64
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ginrl import files

FRAME_MILLISECONDS = 80
MAX_BYTES = 20 << 20  # A larger file is left out of the report.
_NAME = re.compile(r"(\d+)_\w*\.(png|gif)", re.ASCII)


class Picture(NamedTuple):
    caption: str
    address: str  # With its data.


def save_picture(directory: Path, stage: int, name: str, pixels: np.ndarray) -> Path:
    """Writes a picture [H, W, 3] as a PNG, or a clip [T, H, W, 3] as a GIF."""
    from PIL import Image

    kind = "gif" if pixels.ndim == 4 else "png"
    path = directory / f"{stage}_{'_'.join(re.findall(r'[a-z0-9]+', name.lower()))}.{kind}"
    first, *others = map(Image.fromarray, pixels.reshape(-1, *pixels.shape[-3:]))
    clip = {"save_all": True, "append_images": others, "duration": FRAME_MILLISECONDS, "loop": 0}
    with files.replacing(path) as file:
        first.save(file, kind, **(clip if others else {}))
    return path


def picture_files(directory: Path, stages: float = math.inf) -> list[Path]:
    """Returns those of the first stages. A link could bring any file into a page that is shared."""
    return [
        path
        for path in sorted(directory.glob("*"))
        if (name := _NAME.fullmatch(path.name)) and int(name[1]) < stages
        if path.is_file() and not (path.is_symlink() or directory.is_symlink())
    ]


def read_pictures(directory: Path) -> Iterator[Picture]:
    for path in picture_files(directory):
        if path.stat().st_size <= MAX_BYTES:
            data = base64.b64encode(path.read_bytes()).decode()
            caption = " ".join(path.stem.split("_")[1:]).capitalize()
            yield Picture(caption, f"data:image/{path.suffix[1:]};base64,{data}")

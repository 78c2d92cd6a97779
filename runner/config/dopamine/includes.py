"""Finds the files that a config names as 'dopamine/...'."""

import importlib.util
from pathlib import Path


def places(name: Path, including: Path | None) -> list[Path]:
    """Returns where `name` may be: in the including file's tree, or in an installed Dopamine."""
    if name.parts[:1] != ("dopamine",):
        return []
    inside = Path(*name.parts[1:])
    # The tree's root need not be called dopamine.
    folders = including.resolve().parents if including else []
    nearby = [folder / path for folder in folders for path in (name, inside)]
    package = importlib.util.find_spec("dopamine")  # Finding it does not import it.
    installed = (package.submodule_search_locations or []) if package else []
    return [*nearby, *(Path(root) / inside for root in installed)]

"""The gin files that come with the package."""

from importlib import resources
from pathlib import Path

ROOT = Path(str(resources.files("ginrl.configs")))
FRAGMENTS = "common"  # Holds what other files include; these do not run by themselves.


def shipped_configs() -> dict[str, str]:
    """Returns each runnable shipped file's name, with the first line of its opening comment."""
    return {
        path.relative_to(ROOT).as_posix(): (
            path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        )
        for path in sorted(ROOT.glob("*/*.gin"))
        if path.parent.name != FRAGMENTS
    }


def shipped_path(name: Path) -> Path:
    """Returns where `configs/atari/dqn.gin`, or `atari/dqn.gin`, would be in the package."""
    return ROOT.joinpath(*name.parts[name.parts[:1] == ("configs",) :])

"""A run's checkpoints, of which the last two are kept, and its best weights."""

from pathlib import Path
from typing import Any, Literal

from ginrl import files
from ginrl.errors import Damaged, Problem, Refused
from ginrl.experiment import archive, snapshot
from ginrl.experiment.agent import Weights
from ginrl.experiment.folder import RunFolder

KEPT = 2


class Checkpoints:
    """The checkpoints of one run folder."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._synced: set[str] = set()

    def save(self, state: dict[str, Any]) -> None:
        """Adds a checkpoint, then deletes what no kept one needs."""
        taken = snapshot.capture(state, self._folder.path)
        new = [self._folder.path / name for name in taken.files if name not in self._synced]
        for path in new:
            files.sync(path)
        for directory in {path.parent for path in new}:
            files.sync_directory(directory)
        self._synced = set(taken.files)
        archive.write(self._folder.checkpoint_path(self._folder.newest_serial + 1), taken)
        self.prune()

    def save_best(self, weights: Weights, iteration: int) -> Path:
        """Writes the best weights so far. They are kept as long as a checkpoint refers to them."""
        path = self._folder.checkpoint_dir / f"best-{iteration:06d}.ckpt"
        archive.write(path, snapshot.capture({"weights": weights}, self._folder.path))
        return path

    def load(self, path: Path, template: dict[str, Any]) -> dict[str, Any]:
        """Restores the entries of a checkpoint that `template` has. Raises Damaged."""
        saved = archive.read(path)
        try:
            entries = dict(saved.tree[1])
            return {
                key: snapshot.restore(old, entries[key], saved.arrays, self._folder.path)
                for key, old in template.items()
            }
        except archive.MALFORMED as error:
            cause = f"does not fit the code of this run's parts ({error!r:.200})"
            raise Damaged(path, cause) from error

    def weights(self, which: Literal["last", "best"] = "last") -> Weights:
        """Returns saved weights. It needs no replay, and is safe while the run goes on."""
        cause = "it has no checkpoint yet."
        # Twice over, since a live run may delete a checkpoint between listing and opening.
        for path in (path for _ in range(2) for path in self._folder.checkpoints()):
            try:
                if which == "best" and not (path := self.load(path, {"best": None})["best"]):
                    cause = "it has not been evaluated, so it has no best weights."
                    break
                return self.load(path, {"weights": None})["weights"]
            except Damaged as error:
                cause = f"{error}."
        raise Refused(Problem(str(self._folder.path), cause, "train it further, or name another."))

    def needed(self) -> list[Path]:
        """Returns the files that the kept checkpoints refer to, and then those checkpoints."""
        kept = self._folder.checkpoints()[:KEPT]
        names = {name for path in kept for name in archive.referred_files(path)}
        return [*(self._folder.path / name for name in sorted(names)), *reversed(kept)]

    def prune(self) -> None:
        """Deletes what no kept checkpoint needs. Call it only just after a save or a restore."""
        self._folder.delete_stored_files(keep=set(self.needed()))

"""One sitting of a run: restores it, drives its loop, and saves it when it should."""

import contextlib
import errno
import time
from pathlib import Path

from ginrl import files, gpu, units
from ginrl.errors import Damaged, Failed, Interrupted, Problem, Refused
from ginrl.experiment import compute, machine
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.interrupts import deferred_signals
from ginrl.experiment.launch import Launch
from ginrl.experiment.loop import Loop, Point
from ginrl.experiment.mirror import Mirror
from ginrl.experiment.progress import Outline, Progress, Status
from ginrl.experiment.record import Record
from ginrl.results.logs import Logs

REFRESH_SECONDS = 0.25
RELEASE_SECONDS = 30  # After each release of freed memory, an update faults its scratch in again.
_KEPT_SAFE = "The last checkpoint is kept, and the same command continues from it."


def run_session(folder: RunFolder, launch: Launch, progress: Progress) -> None:
    """Trains to the end in a locked folder. Raises Refused, Failed or Interrupted."""
    try:
        with launch.experiment.config.visible_to_gin():
            session = _Session(folder, launch, progress)
            with contextlib.closing(session.loop):
                session.run()
    except Damaged as error:
        raise Failed(f"{error}. Put it back from a copy. {_KEPT_SAFE}") from error
    except OSError as error:
        if error.errno in (None, errno.EPIPE, errno.ECONNRESET, errno.ECONNREFUSED):
            raise  # Not the disk's: an environment's or an agent's own, or the output's.
        place = error.filename or folder.path
        cause = f"Could not read or write {place}: {error.strerror}."
        raise Failed(f"{cause} {_KEPT_SAFE} Mend the cause first.") from error


class _Session:
    def __init__(self, folder: RunFolder, launch: Launch, progress: Progress) -> None:
        self._folder, self._launch, self._progress = folder, launch, progress
        self._runner = launch.experiment.runner
        self._mirror = launch.mirror and Mirror(folder, launch.mirror)
        if self._mirror and self._mirror.pull():
            progress.say(f"Fetched the run from its mirror, {self._runner.mirror_dir}.")
        self._record = Record(folder, launch.experiment)
        self._checkpoints, self._logs = Checkpoints(folder), Logs(folder)
        self.loop = Loop(launch.experiment, folder, self._logs, self._checkpoints)
        self._warned_of_disk = False
        self._stalled_iteration = -1

    def run(self) -> None:
        if self._folder.has_finished(self._runner.total_steps):
            self._finish()
            self._progress.say(f"Nothing to do: {self._record['iteration']} iterations are done.")
            return
        if self._record["replay_deleted"]:
            cause = "the run deleted its replay when it finished (Runner.keep_replay = False)."
            raise Refused(Problem(str(self._folder.path), cause, self._start_anew))
        self._restore()
        position = self.loop.position
        self._open()
        if self._launch.inheritance is not None and not position.step:
            self.loop.inherit(self._launch.inheritance)
            if position.step:  # From now on, the other run is not needed.
                self._save("running")
        try:
            self._drive()
        except Exception as error:
            if self._record["state"] == "running":  # One that has finished or stopped stays so.
                with contextlib.suppress(OSError):  # The disk may be what failed.
                    self._record.write(state="failed", error=str(error) or type(error).__name__)
            raise
        stages = len(self._runner.stages)
        length = f"{stages} stages" if stages else f"{position.step:,} steps"
        self._progress.say(f"Finished: {length}, in {self._folder.path}.")
        if position.step <= (warm_up := self._runner.agent.warm_up_steps):
            self._progress.say(f"No update was made: the warm-up takes {warm_up:,} steps.")

    def _restore(self) -> None:
        """Returns to the newest checkpoint that is whole. It never starts again silently."""
        faults: dict[Path, Damaged] = {}
        for path in self._folder.checkpoints():
            try:
                self._restore_from(path)
                break
            except Damaged as error:
                faults[path] = error
        else:
            if faults or self._record["step"]:
                cause = next(iter(faults.values()), "its checkpoints are missing")
                fix = f"put it back from a copy, or {self._start_anew}"
                raise Refused(Problem(str(self._folder.path), f"{cause}.", fix))
        for path, fault in faults.items():
            self._event(f"{fault}, so the run goes back to the checkpoint before.", exact=True)
            path.unlink()

    def _restore_from(self, path: Path) -> None:
        while True:
            try:
                return self.loop.restore(path)
            except Damaged as error:
                if not (self._mirror and self._mirror.repair(error.path)):
                    raise
                self._event(f"{error}, so it was fetched from the mirror.", exact=True)

    def _open(self) -> None:
        """Makes the folder agree with the restored state."""
        loop, position = self.loop, self.loop.position
        changes = ", ".join(self._record.adopt_platform())
        if position.step:
            self._progress.say(f"Continuing from step {position.step:,}.")
            if changes:
                self._event(f"Changed, so rounding may differ: {changes}.", exact=False)
            if loop.training.diverged:
                text = "The environment did not repeat its episode, so that episode restarts."
                self._event(f"{text} This resume is not exact.", exact=False)
        if self._record["exact"] and compute.is_on_gpu() and (cause := gpu.why_results_vary()):
            text = f"Deterministic GPU operations are off, so runs differ: {cause}."
            self._event(text, exact=False)
        self._write_record("running")
        files.write_text(self._folder.config_file, self._launch.experiment.config.text())
        self._checkpoints.prune()
        for loss in self._logs.roll_back():
            self._event(loss, exact=True)
        if self._mirror:
            self._mirror.push()

    def _drive(self) -> None:
        loop, progress, need = self.loop, self._progress, self._launch.forecast
        share = need.evaluation_seconds / max(need.training_seconds, 1e-9)
        outline = Outline(self._runner.total_steps, self._runner.agent.warm_up_steps, share)
        refresh_at, release_at, has_trained = 0.0, 0.0, False
        save_at = time.monotonic() + self._runner.checkpoint_seconds
        with contextlib.ExitStack() as stack:
            stop = stack.enter_context(deferred_signals())
            progress.begin(outline, loop.status())
            stack.callback(progress.end)
            for point in stack.enter_context(contextlib.closing(loop.run())):
                now = time.monotonic()
                if stop.signal_number:
                    self._save("stopped")
                    progress.say(
                        f"Saved at step {loop.position.step:,}. The same command continues."
                    )
                    raise Interrupted(stop.signal_number)
                has_trained |= point is Point.TRAINING
                if point is Point.ITERATION_END or (now >= save_at and has_trained):
                    self._save("running")
                    has_trained = False
                    save_at = time.monotonic() + self._runner.checkpoint_seconds
                if point is Point.ITERATION_END or now >= release_at:
                    release_at = now + RELEASE_SECONDS
                    compute.release_freed_memory()
                if point is Point.ITERATION_END:
                    progress.iteration(loop.last_row)
                elif now >= refresh_at or point is Point.TRAINED:
                    refresh_at = now + REFRESH_SECONDS
                    self._logs.flush()
                    self._show(loop.status())
            self._write_record("finished")
            self._finish()

    def _show(self, status: Status) -> None:
        if status.stall and status.iteration > self._stalled_iteration:
            self._stalled_iteration = status.iteration
            self._event(
                f"Updates have stalled at step {status.step:,}: {status.stall}.", exact=True
            )
        self._progress.update(status)

    def _finish(self) -> None:
        if not self._runner.keep_replay and self.loop.stores:
            self._record.write(replay_deleted=True)
            self.loop.close()
            self._folder.delete_stored_files(keep=set(self._folder.checkpoint_dir.iterdir()))
        if self._mirror:
            self._mirror.push()

    def _save(self, state: str) -> None:
        self._checkpoints.save(self.loop.state())
        self._write_record(state)
        if self._mirror and (self._mirror.due or state != "running"):
            self._mirror.push()
        self._watch_disk()

    def _write_record(self, state: str) -> None:
        position = self.loop.position
        self._record.write(
            state=state, iteration=position.iteration, step=position.step, error=None
        )

    def _watch_disk(self) -> None:
        """Warns once if the replay, at the size that its steps have had so far, will not fit."""
        planned = zip(self.loop.stores, self._launch.forecast.store_steps, strict=False)
        coming = sum(
            (steps / len(store) - 1) * store.stored_bytes for store, steps in planned if len(store)
        )
        free = machine.free_disk_bytes(self._folder.path)
        if coming > free and not self._warned_of_disk:
            self._warned_of_disk = True
            self._progress.say(
                f"Warning: the replay is on course to take {units.size(coming)} more, and "
                f"{units.size(free)} is free. Free some space, or the run will stop."
            )

    @property
    def _start_anew(self) -> str:
        binding = f"Runner.init_from = {str(self._folder.path)!r}"
        return f"start a new run in another --base_dir ({binding} keeps the weights)."

    def _event(self, text: str, *, exact: bool) -> None:
        self._progress.say(text)
        self._record.add_event(self.loop.position.step, text, exact=exact)

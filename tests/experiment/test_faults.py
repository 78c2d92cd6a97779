"""What goes wrong in a long run, and what the user then finds."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import ginrl
from ginrl.cli import main
from ginrl.experiment import machine
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.folder import FORMAT_VERSION, RunFolder
from ginrl.experiment.loop import Loop
from ginrl.experiment.progress import Progress
from tests.kills import assert_same_results, spawn
from tests.support import CARTPOLE, COMMAND, Transcript, flags, refusal, rows

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits or signals")


def train(folder, *bindings, files=CARTPOLE):
    transcript = Transcript()
    ginrl.train(folder, files, bindings, progress=transcript)
    return transcript.text


def record(folder):
    return json.loads((folder / "run.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-100])


def at_step(monkeypatch, step, action):
    """Calls `action` once, when training reaches this step."""
    run = Loop.run

    def watched(loop):
        for point in run(loop):
            if loop.position.step == step:
                monkeypatch.setattr(Loop, "run", run)
                action()
            yield point

    monkeypatch.setattr(Loop, "run", watched)


@pytest.fixture(scope="module")
def two_iterations(tmp_path_factory):
    folder = tmp_path_factory.mktemp("partial") / "run"
    train(folder, "Runner.num_iterations = 2")
    return folder


@pytest.fixture
def partial(two_iterations, tmp_path):
    """A run with one iteration to go. It is a copy, so every test also shows that one works."""
    return shutil.copytree(two_iterations, tmp_path / "moved Grüße")


class TestContinuing:
    def test_the_same_seed_gives_the_same_results(self, unbroken, tmp_path):
        train(tmp_path)
        assert_same_results(unbroken, tmp_path)

    def test_the_saved_config_reruns_the_experiment(self, unbroken, tmp_path):
        assert "Note" not in train(tmp_path, files=unbroken / "config.gin")
        assert_same_results(unbroken, tmp_path)

    def test_a_drawn_seed_is_recorded_and_kept(self, tmp_path):
        train(tmp_path / "a", "Runner.seed = None", "Runner.num_iterations = 1")
        train(tmp_path / "a", "Runner.seed = None")
        train(tmp_path / "b", f"Runner.seed = {record(tmp_path / 'a')['seed']}")
        assert_same_results(tmp_path / "a", tmp_path / "b")

    def test_a_finished_run_takes_more_iterations(self, unbroken, partial):
        assert "Continuing from step 1,000" in train(partial, "Runner.num_iterations = 3", files=())
        assert_same_results(unbroken, partial)

    def test_a_finished_run_is_left_alone(self, partial):
        before = contents(partial)
        assert "Nothing to do" in train(partial, "Runner.num_iterations = 1")
        assert contents(partial) == before

    def test_a_changed_experiment_is_refused_with_the_difference(self, partial):
        before = contents(partial)
        message = refusal(
            "DQN.gamma = 0.5", "DQN.loss = @Huber()", files=[CARTPOLE], base_dir=partial
        )
        assert "DQN.gamma = 0.5" in message and "started with DQN.gamma = 0.99" in message
        assert "started with DQN.loss = @MSE()" in message and "Huber.delta" not in message
        assert contents(partial) == before

    def test_a_change_of_versions_is_recorded_and_continues(self, partial):
        data = record(partial)
        data["versions"]["jax"] = "0.0.1"
        (partial / "run.json").write_text(json.dumps(data))
        assert "jax from 0.0.1 to" in train(partial)
        assert record(partial)["state"] == "finished" and not record(partial)["exact"]

    def test_init_from_starts_with_the_other_runs_weights(self, unbroken, tmp_path):
        train(tmp_path, f"Runner.init_from = {str(unbroken)!r}", "DQN.min_replay_history = 9999")
        theirs, ours = (Checkpoints(RunFolder(path)).weights() for path in (unbroken, tmp_path))
        np.testing.assert_array_equal(ours["Dense_0"]["kernel"], theirs["Dense_0"]["kernel"])

    def test_init_from_names_a_shape_that_differs(self, unbroken):
        source = f"Runner.init_from = {str(unbroken)!r}"
        assert "(16,) there, (8,) here" in refusal(source, "MLP.hidden = (8, 8)", files=[CARTPOLE])

    def test_logs_that_a_spreadsheet_saved_are_continued(self, unbroken, partial):
        for name in ("episodes.csv", "iterations.csv"):
            text = (partial / name).read_text()
            (partial / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        train(partial)
        assert_same_results(unbroken, partial)

    def test_disk_use_stays_bounded(self, tmp_path):
        train(tmp_path, "Runner.num_iterations = 12", "Runner.evaluation_steps = 0")
        # The ring of 300 and one iteration before it, in segments of 256, and one for the seam.
        assert len(list((tmp_path / "replay").iterdir())) <= 4
        assert len(list((tmp_path / "checkpoints").iterdir())) == 2

    def test_the_best_weights_are_those_of_the_best_evaluation(self, unbroken):
        scores = [float(row["eval_return"]) for row in rows(unbroken / "iterations.csv")]
        best = unbroken / "checkpoints" / f"best-{np.argmax(scores):06d}.ckpt"
        assert best.exists() and Checkpoints(RunFolder(unbroken)).weights("best")

    def test_the_replay_can_be_deleted_at_the_end(self, partial):
        train(partial, "Runner.keep_replay = False")
        assert not list((partial / "replay").iterdir())
        assert Checkpoints(RunFolder(partial)).weights("best")
        assert "Nothing to do" in train(partial)
        with pytest.raises(ginrl.Refused, match="deleted its replay"):
            train(partial, "Runner.num_iterations = 4")

    def test_a_finished_run_needs_no_room_to_delete_its_replay(self, partial, monkeypatch):
        monkeypatch.setattr(machine, "free_disk_bytes", lambda _: 0)
        train(partial, "Runner.num_iterations = 2", "Runner.keep_replay = False")
        assert not list((partial / "replay").iterdir())


class TestDamage:
    @pytest.mark.parametrize("damage", [flip_a_bit, cut_short])
    def test_a_bad_checkpoint_gives_way_to_the_one_before(self, unbroken, partial, damage):
        newest = RunFolder(partial).checkpoints()[0]
        damage(newest)
        said = train(partial)
        assert f"{newest} is damaged" in said and "Continuing from step 500" in said
        assert_same_results(unbroken, partial)

    def test_a_flipped_bit_anywhere_in_a_checkpoint_is_noticed(self, partial):
        folder = RunFolder(partial)
        path = folder.checkpoints()[0]
        whole = path.read_bytes()
        for position in np.random.default_rng(0).integers(len(whole), size=200):
            data = bytearray(whole)
            data[position] ^= 1 << position % 8
            path.write_bytes(data)
            with pytest.raises(ginrl.errors.Damaged):
                Checkpoints(folder).load(path, {"weights": None})

    @pytest.mark.parametrize("damage", [flip_a_bit, cut_short, os.remove])
    def test_a_bad_segment_that_every_checkpoint_needs_is_refused(self, tmp_path, damage):
        big = "Replay.capacity = 2000"
        train(tmp_path, big, "Runner.num_iterations = 2")
        segment = min((tmp_path / "replay").iterdir())
        damage(segment)
        before = contents(tmp_path)
        with pytest.raises(ginrl.Refused) as caught:
            train(tmp_path, big)
        assert segment.name in str(caught.value) and "Runner.init_from" in str(caught.value)
        assert contents(tmp_path) == before

    def test_a_bad_segment_newer_than_the_older_checkpoint_is_made_again(self, unbroken, partial):
        segment = max((partial / "replay").iterdir())
        flip_a_bit(segment)
        assert f"{segment} fails its checksum" in train(partial)
        assert_same_results(unbroken, partial)

    def test_a_run_without_its_checkpoints_does_not_start_again(self, partial):
        shutil.rmtree(partial / "checkpoints")
        with pytest.raises(ginrl.Refused, match="checkpoints are missing"):
            train(partial)

    def test_a_newer_format_is_refused_naming_both_versions(self, partial):
        (partial / "run.json").write_text(json.dumps(record(partial) | {"format_version": 99}))
        message = refusal(files=(), base_dir=partial)
        assert "version 99" in message and f"up to {FORMAT_VERSION}" in message

    @pytest.mark.parametrize("writes_that_succeed", [0, 3, 4, 6, 8, 12])
    def test_after_a_full_disk_it_continues_exactly(
        self, unbroken, partial, monkeypatch, capsys, writes_that_succeed
    ):
        left = iter(range(writes_that_succeed))

        def fsync(descriptor):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            assert main(["train", f"--base_dir={partial}", *flags([CARTPOLE])]) == 1
        assert "No space left on device" in capsys.readouterr().err
        train(partial)
        assert_same_results(unbroken, partial)

    def test_a_replay_heading_past_the_free_space_is_announced(self, tmp_path, monkeypatch):
        at_step(
            monkeypatch, 10, lambda: monkeypatch.setattr(machine, "free_disk_bytes", lambda _: 9)
        )
        assert train(tmp_path, "Replay.capacity = 2000").count("on course to take") == 1


class Faulty(gymnasium.Wrapper):
    """CartPole, with a fault at one step of a simulator's life."""

    def __init__(self, fault):
        super().__init__(gymnasium.make("CartPole-v1", disable_env_checker=True))
        self.fault, self.steps = fault, 0

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.steps += 1
        if self.fault == "drift":
            observation = observation + np.random.default_rng().normal(0, 1e-3, 4)
        elif self.steps == 700:
            if self.fault == "raise":
                raise ZeroDivisionError("the pole fell off")
            reward = np.inf if self.fault == "reward" else reward
            observation = observation * (np.nan if self.fault == "observation" else 1)
        return observation, reward, *rest


gymnasium.register("Faulty-v0", lambda fault: Faulty(fault), max_episode_steps=500)


def faulty(fault):
    return "Gym.name = 'Faulty-v0'", f"Gym.options = {{'fault': {fault!r}}}"


class TestBadNumbers:
    @pytest.mark.parametrize("quantity", ["reward", "observation"])
    def test_the_step_and_the_quantity_are_named(self, tmp_path, quantity):
        with pytest.raises(ginrl.Failed, match=f"At step 700, the {quantity} "):
            train(tmp_path, *faulty(quantity))
        assert record(tmp_path)["state"] == "failed" and len(RunFolder(tmp_path).checkpoints()) == 1

    def test_a_diverging_loss_stops_the_run_before_it_is_saved(self, tmp_path):
        diverge = [
            "DQN.optimizer = @SGD()",
            "SGD.learning_rate = 1e6",
            "DQN.min_replay_history = 600",
        ]
        with pytest.raises(ginrl.Failed, match=r"At step 6\d\d, the (loss|q_value) is (inf|nan)"):
            train(tmp_path, *diverge)
        assert np.isfinite(Checkpoints(RunFolder(tmp_path)).weights()["Dense_0"]["kernel"]).all()

    def test_an_environments_own_error_comes_through(self, tmp_path):
        with pytest.raises(ZeroDivisionError, match="pole fell off"):  # Python exits with 1.
            main(["train", f"--base_dir={tmp_path}", *flags([CARTPOLE], faulty("raise"))])
        assert len(RunFolder(tmp_path).checkpoints()) == 1

    @pytest.mark.parametrize("number", [errno.EPIPE, errno.ECONNRESET, errno.ECONNREFUSED])
    def test_a_lost_connection_is_not_blamed_on_the_folder(self, tmp_path, monkeypatch, number):
        def fail():
            raise OSError(number, os.strerror(number))

        at_step(monkeypatch, 10, fail)
        with pytest.raises(ConnectionError):
            train(tmp_path)

    def test_an_environment_that_does_not_repeat_is_noticed(self, tmp_path):
        train(tmp_path, *faulty("drift"), "Runner.num_iterations = 1")
        assert "This resume is not exact" in train(tmp_path, *faulty("drift"))
        assert record(tmp_path)["state"] == "finished" and not record(tmp_path)["exact"]


class TestSignals:
    @pytest.mark.parametrize("step", [137, 1000], ids=["training", "evaluation"])
    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
    def test_a_signal_saves_and_stops(self, unbroken, tmp_path, monkeypatch, number, step):
        sent = []
        at_step(monkeypatch, step, lambda: sent or (sent.append(1), signal.raise_signal(number)))
        assert main(["train", f"--base_dir={tmp_path}", *flags([CARTPOLE])]) == 128 + number
        assert (record(tmp_path)["state"], record(tmp_path)["step"]) == ("stopped", step)
        train(tmp_path)
        assert_same_results(unbroken, tmp_path)

    def test_a_run_whose_ctrl_c_also_ended_tee_is_stopped_and_not_failed(
        self, tmp_path, monkeypatch
    ):
        def say(transcript, text):
            raise OSError(errno.EPIPE, os.strerror(errno.EPIPE))

        def ctrl_c():
            signal.raise_signal(signal.SIGINT)
            monkeypatch.setattr(Transcript, "say", say)

        at_step(monkeypatch, 10, ctrl_c)
        with pytest.raises(BrokenPipeError):
            train(tmp_path)
        assert (record(tmp_path)["state"], record(tmp_path)["step"]) == ("stopped", 10)

    def test_a_second_ctrl_c_stops_at_once_and_loses_nothing_saved(
        self, unbroken, tmp_path, monkeypatch
    ):
        at_step(monkeypatch, 700, lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path)
        assert "Continuing from step 500" in train(tmp_path)
        assert_same_results(unbroken, tmp_path)

    @pytest.mark.slow
    @posix_only
    def test_a_second_process_is_refused_and_the_first_is_unharmed(self, unbroken, tmp_path):
        arguments = ["train", f"--base_dir={tmp_path}", *flags([CARTPOLE])]
        long = [*COMMAND, *arguments, "--gin_bindings=Runner.num_iterations = 10000"]
        with subprocess.Popen(long, stdout=subprocess.PIPE, text=True) as first:
            try:
                next(line for line in first.stdout if line.startswith("Iteration 2"))
                with pytest.raises(ginrl.Refused, match="another process"):
                    train(tmp_path)
            finally:
                first.terminate()
            assert first.wait() == 128 + signal.SIGTERM
        expected = (unbroken / "episodes.csv").read_text()
        assert (tmp_path / "episodes.csv").read_text().startswith(expected)


class TestMirror:
    @pytest.fixture
    def mirrored(self, tmp_path):
        binding = f"Runner.mirror_dir = {str(tmp_path / 'drive')!r}"
        train(tmp_path / "local", binding, "Runner.num_iterations = 2")
        return tmp_path / "local", tmp_path / "drive", binding

    def test_a_fresh_machine_continues_from_it(self, unbroken, mirrored):
        local, drive, binding = mirrored
        shutil.rmtree(local)
        assert "Continuing from step 1,000" in train(local, binding)
        assert_same_results(unbroken, local)
        assert_same_results(unbroken, drive)

    def test_only_new_files_are_copied(self, mirrored):
        local, drive, binding = mirrored
        checkpoint = RunFolder(drive).checkpoints()[0]
        os.utime(checkpoint, (0, 0))
        train(local, binding)
        assert checkpoint.stat().st_mtime == 0
        for part in ("replay", "checkpoints"):
            assert sorted(os.listdir(drive / part)) == sorted(os.listdir(local / part))  # noqa: PTH208

    def test_it_mends_a_damaged_local_file(self, unbroken, mirrored):
        local, _, binding = mirrored
        flip_a_bit(max((local / "replay").iterdir()))
        said = train(local, binding)
        assert "fetched from the mirror" in said and "Continuing from step 1,000" in said
        assert_same_results(unbroken, local)

    def test_a_write_that_it_lost_costs_one_checkpoint(self, unbroken, mirrored):
        local, drive, binding = mirrored
        shutil.rmtree(local)
        max((drive / "replay").iterdir()).unlink()
        assert "Continuing from step 500" in train(local, binding)
        assert_same_results(unbroken, drive)

    def test_a_copy_that_reads_back_wrong_stops_the_run(self, mirrored, monkeypatch):
        local, _, binding = mirrored
        monkeypatch.setattr(shutil, "copyfileobj", lambda source, target: target.write(b"?"))
        with pytest.raises(ginrl.Failed, match="did not read back"):
            train(local, binding)
        monkeypatch.undo()
        shutil.rmtree(local)
        assert "Continuing from step 1,000" in train(local, binding)

    def test_a_last_copy_that_failed_is_made_by_the_same_command(self, mirrored, monkeypatch):
        local, drive, binding = mirrored
        bindings, copy = (binding, "Runner.keep_replay = False"), shutil.copyfileobj

        def copy_until_the_end(source, target):
            if not record(local)["replay_deleted"]:
                copy(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(shutil, "copyfileobj", copy_until_the_end)
            with pytest.raises(ginrl.Failed, match="did not read back"):
                train(local, *bindings)
        train(local, *bindings)
        assert record(drive)["state"] == "finished" and record(drive)["replay_deleted"]

    def test_a_sweep_visits_a_finished_run_until_its_mirror_is_whole(self, partial, tmp_path):
        folder = shutil.copytree(partial, tmp_path / "sweep" / "seed=1")
        short, drive = "Runner.num_iterations = 2", tmp_path / "drive"

        def state():
            bindings = [short, f"Runner.mirror_dir = {str(drive)!r}"]
            return ginrl.sweep(folder.parent, CARTPOLE, bindings, dry_run=True)[0].state

        assert state() == "waiting"
        train(folder, short, f"Runner.mirror_dir = {str(drive / folder.name)!r}")
        assert state() == "finished"
        RunFolder(drive / folder.name).checkpoints()[0].unlink()
        assert state() == "waiting"

    def test_another_runs_mirror_is_refused(self, mirrored, partial):
        assert "a different run" in refusal(mirrored[2], files=[CARTPOLE], base_dir=partial)


def _train_with_few_files(folder):
    import resource

    from ginrl.replay import store

    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    store.SEGMENT_BYTES = 1  # As many segments as a full ring of noise has.
    steps = ["Runner.num_iterations = 1", "Runner.training_steps = 30_000"]
    bindings = [*steps, "Replay.capacity = 1_000_000", "DQN.min_replay_history = 29_000"]
    ginrl.train(folder, CARTPOLE, bindings, progress=Progress())


@pytest.mark.slow
@posix_only
def test_it_runs_with_a_limit_of_256_open_files(tmp_path):
    process = spawn(_train_with_few_files, tmp_path)
    process.join()
    assert process.exitcode == 0
    assert len(list((tmp_path / "replay").iterdir())) > 400

import io
import json
import os
import subprocess
import sys

import pytest

from ginrl.cli import main
from tests.support import CARTPOLE, COMMAND, flags, rows, run_ginrl


def train(folder, *bindings, files=(CARTPOLE,)):
    return main(["train", "--base_dir", str(folder), *flags(files, bindings)])


def test_check_prints_one_object_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    arguments = ["--gin_files", "configs/atari/dqn.gin", "--gin_bindings", "Atari.game = 'qbert'"]
    assert main(["check", *arguments, "--gin_bindings=Replay.capacity=1e5", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["agent"], result["environment"], result["notes"]) == ("DQN", "Qbert", [])
    assert result["config"]["Replay.capacity"] == 100_000
    assert result["ram_bytes"] > 0 and result["disk_bytes"] > 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    [
        ["DQN.gamma", "=", "0.5"],
        ["'DQN.gamma", "=", "0.5'"],
        ["DQN.batch_size=8", "DQN.gamma=0.5"],
        ["import json", "DQN.gamma = 0.5"],
        ["DQN.batch_size=8", "", "DQN.gamma=0.5"],
    ],
)
def test_a_binding_survives_what_shells_do_to_it(words, capsys):
    assert main(["check", "--gin", "--gin_files", CARTPOLE, "--gin_bindings", *words]) == 0
    assert "DQN.gamma = 0.5\n" in capsys.readouterr().out


def test_configs_lists_each_file_with_its_paper(capsys):
    assert main(["configs"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith("configs/atari/dqn.gin") and "Mnih" in line for line in lines)
    assert not any("common/" in line for line in lines)


def test_a_refusal_is_status_2_and_creates_no_folder(tmp_path, capsys):
    assert train(tmp_path / "run", "Replay.capacity = 0") == 2
    assert "Replay.capacity" in capsys.readouterr().err
    assert train(tmp_path / "run", files=()) == 2
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_refused_and_untouched(tmp_path, capsys):
    (tmp_path / "thesis.tex").write_text("years of work")
    assert train(tmp_path) == 2
    assert "thesis.tex" in capsys.readouterr().err
    assert train(tmp_path / "thesis.tex") == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["years of work"]


def test_the_run_folder_holds_what_the_docs_say(unbroken):
    names = {path.name for path in unbroken.iterdir() if not path.name.startswith(".")}
    expected = "config.gin run.json episodes.csv iterations.csv tensorboard checkpoints replay"
    assert names == set(expected.split())
    episodes, iterations = rows(unbroken / "episodes.csv"), rows(unbroken / "iterations.csv")
    assert list(episodes[0]) == ["phase", "iteration", "step", "return", "length"]
    assert [int(row["step"]) for row in iterations] == [500, 1000, 1500]
    assert all(float(row["loss"]) > 0 for row in iterations)

    # A training episode carries over, and counts in the iteration where it ends.
    step = 0
    for episode in (row for row in episodes if row["phase"] == "train"):
        step += int(episode["length"])
        assert (int(episode["step"]), int(episode["iteration"])) == (step, (step - 1) // 500)


def test_evaluation_does_not_change_training(unbroken, tmp_path):
    assert train(tmp_path, "Runner.evaluation_steps = 0") == 0
    trained = [row for row in rows(unbroken / "episodes.csv") if row["phase"] == "train"]
    assert rows(tmp_path / "episodes.csv") == trained


def test_a_capacity_below_the_warm_up_trains_with_a_note(tmp_path, capsys):
    bindings = ["Replay.capacity = 100", "DQN.min_replay_history = 20_000"]
    assert (
        train(tmp_path, *bindings, "Runner.num_iterations = 1", "Runner.training_steps = 20_100")
        == 0
    )
    assert "below the warm-up of 20,000 steps" in capsys.readouterr().out
    assert rows(tmp_path / "iterations.csv")[0]["loss"]


def test_a_run_shorter_than_its_warm_up_says_so_twice(tmp_path, capsys):
    assert train(tmp_path, "DQN.min_replay_history = 20_000") == 0
    lines = capsys.readouterr().out.splitlines()
    assert any("No update will be made" in line for line in lines[:6])
    assert "No update was made" in lines[-1]
    assert not any("\r" in line for line in lines)


def test_one_seed_is_not_taken_for_a_number_of_seeds(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", f"--base_dir={tmp_path}", *flags([CARTPOLE]), "--dry_run", "--seed", "3"])
    assert "unrecognized arguments: --seed 3" in capsys.readouterr().err


def test_a_terminal_gets_a_bar(tmp_path, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdout", terminal)
    assert train(tmp_path) == 0
    assert "/1,500 steps" in terminal.getvalue() and "warming up, 1 of 200" in terminal.getvalue()


def test_a_reader_that_stops_early_gets_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "configs"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


def test_another_broken_pipe_is_not_hidden(monkeypatch):
    def fail(*arguments, **options):
        raise BrokenPipeError

    monkeypatch.setattr("ginrl.check", fail)
    with pytest.raises(BrokenPipeError):
        main(["check"])


@pytest.mark.slow
def test_help_does_not_wait_for_heavy_imports():
    result = run_ginrl("--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0 and "train" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"jax", "numpy", "gymnasium", "pandas"}

"""What a sweep's command means, and what it refuses. Nothing here trains."""

import json

import numpy as np
import pathvalidate
import pytest

import ginrl
from ginrl.cli import main
from ginrl.config.statements import Reference
from ginrl.envs.atari import rom_ids
from ginrl.experiment import machine
from ginrl.study import design, sweep
from ginrl.study.axes import read_axes
from ginrl.study.games import GAME_SETS
from ginrl.study.naming import folder_name
from ginrl.study.runs import State
from tests.support import CARTPOLE


@pytest.fixture(autouse=True)
def fewest_forecasts(monkeypatch):
    monkeypatch.setattr(design, "SECONDS", 0)


@pytest.fixture
def dry(tmp_path):
    def run(over=(), bindings=(), files=CARTPOLE, **options):
        return sweep(tmp_path / "s", files, bindings, over=over, dry_run=True, **options)

    return run


def names(runs):
    return [run.name for run in runs]


def pretend_trained(run, **changes):
    """Writes the record of a finished run."""
    run.folder.mkdir(parents=True)
    record = {"format_version": 1, "state": "finished", "step": run.total_steps}
    record |= {"config": run.config.plain_values(), **changes}
    (run.folder / "run.json").write_text(json.dumps(record))


def test_a_dry_run_lists_the_product_seed_by_seed_and_writes_nothing(tmp_path, capsys):
    over = ["--over", "DQN.loss = [@Huber(), @MSE()]", "--over", "MLP.hidden = [(8, 4)]"]
    command = ["sweep", f"--base_dir={tmp_path}/s", f"--gin_files={CARTPOLE}", "--dry_run"]
    assert main([*command, *over, "--seeds", "2"]) == 0
    text = capsys.readouterr().out
    assert [line.split()[0] for line in text.splitlines()[1:5]] == [
        "DQN.loss=Huber,MLP.hidden=8x4,seed=1",  # The gin file's seed is 1.
        "DQN.loss=MSE,MLP.hidden=8x4,seed=1",
        "DQN.loss=Huber,MLP.hidden=8x4,seed=2",
        "DQN.loss=MSE,MLP.hidden=8x4,seed=2",
    ]
    assert "4 runs: 4 waiting" in text and "\nDisk " in text and "\nTime " in text
    assert not list(tmp_path.iterdir())


def test_each_run_has_its_own_values_seed_and_mirror(dry, tmp_path):
    mirror = f"Runner.mirror_dir = {str(tmp_path / 'm')!r}"
    files = "classic/dqn_cartpole.gin"
    runs = dry({"DQN.gamma": np.array([0.5, 0.9])}, [mirror, "DQN.gamma = 0.1"], files, seeds=2)
    wanted = ["DQN.gamma", "Runner.seed", "Runner.threads", "Runner.mirror_dir"]
    assert [[run.config.values[name] for name in wanted] for run in runs] == [
        [gamma, seed, 1, str(tmp_path / "m" / f"DQN.gamma={gamma},seed={seed}")]
        for seed in (0, 1)
        for gamma in (0.5, 0.9)
    ]


def test_names_depend_on_neither_spelling_nor_order_nor_the_other_values(dry):
    few = dry(["Gym.name = ['cartpole']", "Adam.learning_rate = [1e-3]"])
    more = dry(["Adam.learning_rate = [0.01, 0.001]", "gym.Gym.name = ['CartPole-v1']"])
    assert names(few) == names(more)[1:] == ["Adam.learning_rate=0.001,Gym.name=CartPole-v1,seed=1"]


def test_macros_and_seeds_can_be_swept(dry):
    runs = dry(["RATE = [0.1, 0.2]", "Runner.seed = [7]"], "Adam.learning_rate = %RATE")
    assert names(runs) == ["RATE=0.1,seed=7", "RATE=0.2,seed=7"]
    assert runs[1].config.values["Adam.learning_rate"] == 0.2


def test_odd_values_get_safe_and_distinct_names():
    texts = ["a/b", "a\\b", "a b", "a_b", "..", "../..", ".", "", " ", "it's", '"a"', "a.", "a:b"]
    texts += ["a,b=c", "~", "é", "è", "\n", "\0", "\ud800", "%j", "$(a)", "x" * 999, "x" * 998]
    values = [*texts, {"a": "/"}, (1, "a"), (), -1.5, 1e-5, None, Reference("MLP", "actor")]
    found = [folder_name({"actor/MLP.x": value}, 0) for value in values]
    assert len(set(found)) == len(values)
    for name in found:
        pathvalidate.validate_filename(name, platform="universal", max_len=140)
        assert name.isascii() and not set(name) & set(" '\"$%()") and ".." not in name


def test_the_game_sets_hold_real_games():
    assert {name: len(set(games)) for name, games in GAME_SETS.items()} == {
        "atari_57": 57,
        "atari_100k": 26,
        "atari_5": 5,
    }
    assert set(GAME_SETS["atari_57"]) <= set(rom_ids())


@pytest.mark.parametrize("spelling", ["%atari_5", "Atari-5", "'atari5'"])
def test_a_game_set_is_a_list(spelling):
    (axis,) = read_axes(f"Atari.game = {spelling}")
    assert axis.values == ["BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert"]


@pytest.mark.parametrize("text", ["[Pong, ALE/Qbert-v5,3, None]", "Pong,ALE/Qbert-v5,3,None"])
def test_a_list_without_quotes_is_read(text):
    (axis,) = read_axes(f"x.y={text}")
    assert axis.values == ["Pong", "ALE/Qbert-v5", 3, None]


def test_dopamine_names_are_swept_as_the_native_ones(dry):
    runs = dry("JaxDQNAgent.gamma = [0.5, 0.9]")
    assert names(runs) == ["DQN.gamma=0.5,seed=1", "DQN.gamma=0.9,seed=1"]


def test_settings_that_are_not_forecast_follow_those_that_are(dry, capsys, cpu_forecasts):
    over = ["Atari.game = ['Pong', 'Alien']", "Runner.num_iterations = [10, 20]"]
    runs = dry([*over, "DQN.batch_size = [32, 512]"], files="atari/dqn.gin")
    assert "2 of the 8 settings were forecast" in capsys.readouterr().out
    need = {tuple(run.values.values()): run.need for run in runs}
    largest = ginrl.check("atari/dqn.gin", "DQN.batch_size = 512").ram_bytes
    assert need["Pong", 20, 512].ram_bytes == pytest.approx(largest, rel=0.01)
    assert need["Pong", 10, 512].ram_bytes == need["Pong", 20, 512].ram_bytes
    assert need["Alien", 10, 32].ram_bytes < need["Pong", 20, 512].ram_bytes
    assert need["Pong", 10, 512].seconds == pytest.approx(need["Pong", 20, 512].seconds / 2)


@pytest.mark.parametrize(
    ("over", "options", "words"),
    [
        ("DQN.gamma = []", {}, "the list is empty"),
        ("DQN.gamma = [0.9, 0.5, 0.90]", {}, "0.9 is repeated"),
        ("Gym.name = ['CartPole-v1', 'cartpole']", {}, "same experiment as Gym.name = 'CartPole"),
        ("DQN.gama = [0.9]", {}, "--over: DQN.gama = 0.9\n  Cause: DQN has no parameter gama"),
        ("gamma = [0.9, 0.8]", {}, "write DQN.gamma"),
        ("DQN.gamma = [0.9, 7]", {}, "--over: DQN.gamma = 7"),
        ("Replay.capacity = [300, 1]", {}, "--over: Replay.capacity = 1"),
        ("Gym.name = ['../a b']", {}, "no such environment"),
        ("PPO.gamma = [0.9, 0.8]", {}, "has no effect: this run uses no PPO"),
        ("DQN.gamma = 0.9", {}, "square brackets"),
        ("Atari.game = %atari_58", {}, "%atari_57, %atari_100k, %atari_5"),
        ("DQN.gamma = [0.9", {}, "syntax error"),
        ("Gym.name = [a,,b]", {}, "write a name and a list"),
        ("", {}, "not a binding"),
        (["DQN.gamma = [0.9]", "DQN.gamma = [0.8]"], {}, "swept twice"),
        ({"DQN.gamma": [object()]}, {}, "gin cannot spell"),
        ("Runner.init_from = ['nowhere']", {}, "no readable run.json"),
        ("Runner.seed = [1, 5]", {"seeds": 2}, "one or the other"),
        (
            "DQN.gamma = [0.9, 0.8]",
            {"seeds": 5001},
            "10,002 runs, and a sweep is limited to 10,000",
        ),
        ({"Runner.seed": range(10**12)}, {}, "limited to 10,000"),
        ((), {"seeds": 0}, "--seeds 0"),
        ((), {"max_parallel": 0}, "--max_parallel 0"),
        ((), {"executor": "pbs"}, "use local, ray, slurm"),
        ((), {"ray_address": "auto"}, "no effect with --executor local"),
        ((), {"files": ()}, "no config is given"),
    ],
)
def test_bad_input_is_refused(dry, tmp_path, over, options, words):
    with pytest.raises(ginrl.Refused) as caught:
        dry(over, **options)
    assert words in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_a_fault_that_every_run_has_is_told_once(dry):
    with pytest.raises(ginrl.Refused) as caught:
        dry({"DQN.batch_size": range(1, 100)}, "DQN.gamma = 7")
    assert len(caught.value.problems) == 1


def test_a_missing_extra_gives_the_install_command(dry, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ginrl.Refused, match=r"pip install \"\.\[slurm\]\""):
        dry(executor="slurm")


def test_finished_runs_are_skipped_until_they_are_lengthened(dry):
    pretend_trained(dry()[0])
    assert [run.state for run in dry(seeds=2)] == [State.FINISHED, State.WAITING]
    assert dry(bindings="Runner.num_iterations = 4")[0].state is State.STOPPED


def test_a_finished_run_of_another_experiment_is_not_skipped(dry):
    pretend_trained(dry()[0])
    with pytest.raises(ginrl.Refused, match=r"seed=1 was started with DQN.batch_size = 16"):
        dry(bindings="DQN.batch_size = 8")


def test_a_run_keeps_its_threads_unless_they_are_bound(dry):
    files = "classic/dqn_cartpole.gin"
    pretend_trained(dry(bindings="Runner.threads = 3", files=files)[0], state="stopped", step=5)
    assert [run.threads for run in dry(files=files, seeds=2)] == [3, 1]


def test_a_finished_run_is_visited_once_to_delete_its_replay(dry):
    first, second = dry(seeds=2)
    pretend_trained(first, replay_deleted=True)
    pretend_trained(second)
    runs = dry(bindings="Runner.keep_replay = False", seeds=2)
    assert [run.state for run in runs] == [State.FINISHED, State.WAITING]
    with pytest.raises(ginrl.Refused, match="deleted its replay"):
        dry(bindings="Runner.num_iterations = 4")


def test_runs_that_together_overfill_the_disk_are_refused(dry, tmp_path, monkeypatch, capsys):
    need = dry()[0].need
    monkeypatch.setattr(machine, "cores", lambda: 1)
    monkeypatch.setattr(machine, "free_disk_bytes", lambda _: 3 * need.disk_bytes - 1)
    with pytest.raises(ginrl.Refused, match=r"Runner.keep_replay = False"):
        sweep(tmp_path / "s", CARTPOLE, seeds=3)
    dry(seeds=3, bindings="Runner.keep_replay = False")
    assert "refused" not in capsys.readouterr().out


def test_what_is_stored_already_needs_no_more_disk(dry, monkeypatch, capsys):
    staged, finished = dry(seeds=2)
    pretend_trained(staged, state="stopped", step=5)
    (staged.folder / "replay" / "frames").mkdir(parents=True)
    (staged.folder / "replay" / "frames" / "0.seg").write_bytes(bytes(staged.need.disk_bytes))
    pretend_trained(finished)
    monkeypatch.setattr(machine, "free_disk_bytes", lambda _: 0)
    dry(seeds=2)
    assert "refused" not in capsys.readouterr().out
    dry(bindings=["Runner.seed = 2", "Runner.keep_replay = False"])
    assert "refused" not in capsys.readouterr().out


def test_a_run_that_has_begun_needs_its_init_from_no_more(dry, tmp_path):
    (source,) = dry(bindings="Runner.seed = 9")
    pretend_trained(source)
    binding = f"Runner.init_from = {str(source.folder)!r}"
    pretend_trained(dry(bindings=binding)[0], state="stopped", step=5)
    source.folder.rename(tmp_path / "elsewhere")
    assert dry(bindings=binding)[0].state is State.STOPPED
    with pytest.raises(ginrl.Refused, match=r"no readable run.json"):
        dry(bindings=binding, seeds=2)


def test_the_folder_of_a_single_run_is_refused(dry):
    (run,) = dry()
    pretend_trained(run)
    with pytest.raises(ginrl.Refused, match="holds a single run"):
        sweep(run.folder, CARTPOLE)

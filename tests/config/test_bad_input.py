"""What people get wrong, and what they are told."""

import re

import gin
import pytest

import ginrl
from ginrl.agents import Network
from ginrl.config.read import read
from ginrl.config.resolve import resolve
from ginrl.config.shipped import ROOT
from tests.support import CARTPOLE, refusal


def values(*bindings, files=("atari/dqn.gin",)):
    resolution = resolve(read(files, bindings))
    assert not resolution.problems and not resolution.invalid
    return resolution.config.values


def notes(*bindings):
    return "\n".join(ginrl.check(CARTPOLE, bindings).notes)


@pytest.fixture
def gin_file(tmp_path):
    def write(content, name="mine.gin"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize("value", ["0", "-5", "3", "1.5", "'big'", "True"])
def test_a_bad_capacity_is_told_the_smallest_valid_one(value):
    message = refusal(f"Replay.capacity = {value}")
    assert f"--gin_bindings: Replay.capacity = {value}\n" in message and "5 or more" in message


@pytest.mark.parametrize("value", ["1e6", "1_000_000", "1000000.0"])
def test_a_whole_number_may_be_written_any_way(value):
    assert repr(values(f"Replay.capacity = {value}")["Replay.capacity"]) == "1000000"


@pytest.mark.parametrize(
    ("binding", "advice"),
    [
        ("Replay.capacty = 5", "did you mean Replay.capacity?"),
        ("replay.capacity = 5", "did you mean Replay.capacity?"),
        ("DQN.capacity = 5", "did you mean Replay.capacity"),
        ("capacity = 5", "write Replay.capacity = 5"),
        ("DQN.epsilon_train = 0.1", "did you mean EpsilonGreedy.epsilon_train"),
        ("Atari.game = 'Pnog'", "did you mean 'Pong'?"),
        ("DQN.gamma = 1.5", "up to 1"),
        ("DQN.gamma = @Adam()", "plain value"),
        ("Adam.learning_rate = 0", "above 0"),
        ("DQN.batch_size = 1e999", "too large"),
        ("DQN.loss = @Hubr()", "did you mean Huber?"),
        ("DQN.loss = Huber", "@Huber()"),
        ("DQN.loss = @Adam()", "@MSE()"),
        ("DQN.loss = @CrossEntropy()", "set DQN.loss = @MSE() or @Huber()"),
        ("NatureNetwork.hidden = 512", "such as [512]"),
        ("NatureNetwork.activation = 'rleu'", "did you mean 'relu'?"),
        ("DQN.gamma = %discount", "%discount is not defined"),
        ("DQN.num_envs = 3", "set it to 250002"),
        ("Runner.agent = @SAC()", "Pong takes discrete ones.\n  Fix: use a config of @DQN()"),
        ("Runner.environment = @Gym()", "Gym.name\n  Cause: this is required"),
        ("Runner.mirror_dir=copy Runner.seed=1", "one `Name.parameter = value` a line"),
        ("import no_such_module", "No module named 'no_such_module'"),
    ],
)
def test_a_mistake_is_answered_with_its_fix(binding, advice):
    assert advice in refusal(binding)


@pytest.mark.parametrize(
    ("spelling", "game"),
    [
        ("Pong", "Pong"),  # The shell has eaten the quotes.
        ("ALE/Pong-v5", "Pong"),
        ("'pong'", "Pong"),
        ("'space_invaders'", "SpaceInvaders"),
        ("'SpaceInvaders'", "SpaceInvaders"),
        ("' Ms. Pac-Man '", "MsPacman"),
        ("'ALE/Pong-v5'", "Pong"),
        ("'BreakoutNoFrameskip-v4'", "Breakout"),
    ],
)
def test_a_game_may_be_spelled_any_usual_way(spelling, game):
    assert values("Atari.game = 'Qbert'", f"Atari.game = {spelling}")["Atari.game"] == game


def test_a_rule_that_holds_does_not_lend_its_fix_to_one_that_fails():
    assert "use a divisor" in refusal("PPO.batch_size = 100", files=["classic/ppo_cartpole.gin"])


def test_every_error_is_reported_at_once_with_its_line(gin_file):
    lines = ["include 'atari/dqn.gin'", "DQN.gama = 0.9", "DQN.batch_size = = 3", ""]
    lines += ["Atari.game = Pong", "Replay.capacity = 3", "DQN.update_period = 'x'"]
    message = refusal(files=[gin_file("\n".join(lines))])
    assert sorted(re.findall(r"mine.gin:(\d)", message)) == ["2", "3", "5", "6", "7"]
    assert "quoted text: 'Pong'" in message


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("\nMLP.hidden = (1, 2\nDQN.gamma = 0.9\n", 2, "syntax error"),
        ("# Fine.\nAtari.game = 'Pong\nDQN.gamma = 0.9\n", 2, "syntax error"),
        ("DQN.gamma = 0.9\nDQN.batch_size 32\nDQN.gamma = 0.9\n", 2, "syntax error"),
        ("DQN.gamma = 0.9\n???\nDQN.gamma = 0.9\n", 2, "syntax error"),
        ("Atari.game = \u2018Pong\u2019", 1, "left single quotation mark"),
        ("\n\ninclude 'absent.gin'", 3, "no such file"),
        ("include 'mine.gin'", 1, "cycle"),
        ("x = %y\ny = %x\nDQN.gamma = %x", 3, "defined by itself"),
        ("MLP.hidden = " + "[" * 5000 + "]" * 5000, 1, "nested"),
        (b"Runner.init_from = 'caf\xe9'", 1, "UTF-8"),
    ],
    ids=range(10),
)
def test_a_faulty_file_is_named_with_its_line(gin_file, content, line, cause):
    message = refusal(files=["atari/dqn.gin", gin_file(content)])
    assert re.findall(r"mine.gin:(\d+)", message) == [str(line)] and cause in message


@pytest.mark.parametrize("content", [bytes(range(256)), "DQN.gamma = 0.9".encode("utf-16")])
def test_a_binary_file_is_named(gin_file, content):
    assert re.search(r"mine.gin\n.*line 1 is binary", refusal(files=[gin_file(content)]))


def test_a_missing_file_gets_a_suggestion():
    assert "did you mean atari/dqn.gin?" in refusal(files=["configs/atari/dqm.gin"])


def test_input_past_the_limits_is_refused(gin_file):
    assert "limited to" in refusal(files=[gin_file("#" * 2_000_000)])
    for depth in range(20):
        gin_file(f"include '{depth + 1}.gin'\n" * 9, f"{depth}.gin")
    assert "limited to" in refusal(files=[gin_file("", "20.gin").with_name("0.gin")])
    doubling = "".join(f"m{i} = [%m{i + 1}, %m{i + 1}, %m{i + 1}]\n" for i in range(30))
    assert "too much" in refusal("MLP.hidden = %m0", files=[gin_file(doubling + "m30 = 1")])


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" = ", "\t=\t").replace("\n", "  \t\n"),
        lambda text: text.replace("\nAdam", "\n   Adam").replace("\nDQN", "\n\tDQN").rstrip(),
        lambda text: b"# caf\xe9\n" + text.encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(gin_file, resave):
    text = (ROOT / "atari/dqn.gin").read_text()
    assert values(files=[gin_file(resave(text), "my runs/Grüße ß.gin")]) == values()


def test_later_wins_and_bindings_beat_files(gin_file):
    files = ["configs/atari/dqn.gin", gin_file("DQN.gamma = 0.1\nDQN.batch_size = 7")]
    resolved = values("DQN.gamma = 0.2", "DQN.gamma = 0.3", files=files)
    assert (resolved["DQN.gamma"], resolved["DQN.batch_size"]) == (0.3, 7)


def test_an_include_is_found_beside_the_including_file(gin_file):
    gin_file("DQN:\n  gamma = %discount", "deep/base.gin")
    top = gin_file("include 'atari/dqn.gin'\ninclude 'base.gin'\ndiscount = 0.5", "deep/top.gin")
    assert values(files=[top])["DQN.gamma"] == 0.5


def test_a_part_may_be_written_with_or_without_brackets():
    assert values("DQN.loss = @Huber", "Runner.agent = @DQN") == values("DQN.loss = @Huber()")


def test_a_scoped_binding_beats_a_plain_one():
    resolved = values("DQN.optimizer = @q/Adam()", "q/Adam.eps = 0.5", "Adam.beta1 = 0.25")
    assert (resolved["q/Adam.eps"], resolved["q/Adam.beta1"]) == (0.5, 0.25)


@pytest.mark.parametrize(
    ("bindings", "note"),
    [
        (
            ["Categorical.vmax = 5"],
            "Categorical.vmax = 5 has no effect: this run uses no Categorical",
        ),
        (["Atari.game = 'Pong'"], "has no effect: this run uses no Atari"),
        (["evl/Adam.eps = 0.1"], "evl/Adam.eps = 0.1 has no effect"),
        (["spare = 3"], "nothing uses %spare"),
        (["DQN.initial_noise = 0.3"], "has no effect: DQN.noisy is False"),
        (["Runner.evaluation_steps = 0"], "Runner.evaluation_episodes = 2 has no effect"),
        (["DQN.target_update_period = 1e6"], "it never moves"),
        (["DQN.update_period = 1e6"], "no update is made"),
    ],
)
def test_a_binding_without_effect_is_named(bindings, note):
    assert note in notes(*bindings)


@gin.configurable
def _helper(width=1, limit=0.0):
    return width


@gin.configurable
def _never_called(width=1):
    return width


@ginrl.configurable
class _CallsHelper(Network):
    def encode(self, x):
        assert _helper() == 5
        return x


def test_users_own_gin_calls_get_their_bindings_and_leave_no_state():
    bindings = ["DQN.network = @_CallsHelper()", "_helper.width = 5", "_helper.limit = 1e999"]
    result = ginrl.check(CARTPOLE, [*bindings, "_never_called.width = 2"])
    assert "_helper.limit = 1e999" in result.gin and _helper() == 1
    assert ["_never_called" in note for note in result.notes if "your own code" in note] == [True]

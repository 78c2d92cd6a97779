"""Whatever a reader is given, it ends in a result or in a clear error.

FUZZ_ROUNDS=5000 python -m pytest tests/test_fuzz.py   runs it for longer.
"""

import contextlib
import os
import pickle
import random
import shutil
import zlib

import pytest

import ginrl
from ginrl.config.read import read
from ginrl.config.resolve import resolve
from ginrl.errors import Damaged
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.folder import RunFolder
from ginrl.replay.segment import Segment
from ginrl.results import dopamine_logs

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
PIECES = [bytes([letter]) for letter in b"@%()[]{}'\"\\=,./#-:\n\t \xff\x00"]
PIECES += [b"None", b"1e999", b"9" * 30, b"-1", b"[]", b"{}", b"null", b"@MLP()", b"%x", b"include"]
DOPAMINE = b"""import dopamine.jax.agents.rainbow.rainbow_agent
create_agent.agent_name = 'jax_rainbow'
create_runner.schedule = 'continuous_train'
JaxRainbowAgent.observation_shape = %gym_lib.CARTPOLE_OBSERVATION_SHAPE
JaxRainbowAgent.network = @networks.ClassicControlRainbowNetwork
JaxRainbowAgent.vmax = 10.
JaxRainbowAgent.optimizer = 'adam'
JaxRainbowAgent.replay_scheme = 'prioritized'
JaxRainbowAgent.epsilon_fn = @dqn_agent.identity_epsilon
ClassicControlRainbowNetwork.num_layers = 2
create_gym_environment.environment_name = 'CartPole'
create_gym_environment.version = 'v0'
TrainRunner.create_environment_fn = @gym_lib.create_gym_environment
ReplayBuffer.max_capacity = 50_000
ReplayBuffer.batch_size = 128
"""


def mutations(data):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        result = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            at, source = rng.randrange(len(result)), rng.randrange(len(data))
            piece = rng.choice([rng.choice(PIECES), rng.randbytes(1), data[source:][:20], b""])
            result[at : at + rng.choice([0, 1, 1, 8])] = piece
        if result != data:
            yield bytes(result)


def swapped_values(text):
    """Gives each binding in turn a value of another kind, which still parses."""
    rng, lines = random.Random(0), text.splitlines()
    values = b"None -1 1e999 0.5 True '' 'x' [] [[1]] {} {1:[]} (1,) @MLP() @Runner %x 1j".split()
    for _ in range(ROUNDS):
        if b"=" in (line := rng.choice(lines)):
            yield b"\n".join([*lines, line.partition(b"=")[0] + b"= " + rng.choice(values)])


@pytest.mark.parametrize("change", [mutations, swapped_values])
@pytest.mark.parametrize("dialect", ["native", "dopamine"])
def test_gin_files(dialect, change, tmp_path):
    native = resolve(read(["atari/rainbow.gin"], [])).config.text().encode()
    path, faults = tmp_path / "fuzzed.gin", []
    for content in change(DOPAMINE if dialect == "dopamine" else native):
        path.write_bytes(content)
        result = resolve(read([path], []))
        faults += [*result.problems, *result.invalid.values()]
    assert faults and all(fault.place and fault.cause and fault.fix for fault in faults)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_dopamine_logs(protocol, tmp_path):
    values = {"train_episode_lengths": [10, 300], "train_episode_returns": [1.5, 2.0]}
    refused = 0
    for content in mutations(pickle.dumps({"iteration_0": values}, protocol)):
        (tmp_path / "log_0").write_bytes(content)
        try:
            assert dopamine_logs.read_rows(tmp_path)
        except Damaged:
            refused += 1
    assert refused


def test_segments(unbroken, tmp_path):
    original = next((unbroken / "replay").glob("*.seg"))
    for content in mutations(original.read_bytes()):
        (tmp_path / original.name).write_bytes(content)
        with pytest.raises(Damaged):
            Segment.restore(0, tmp_path / original.name)


def test_checkpoints_whose_checksum_holds(unbroken, tmp_path):
    folder = RunFolder(shutil.copytree(unbroken, tmp_path / "run"))
    newest, older = folder.checkpoints()
    older.unlink()
    header, _, arrays = newest.read_bytes()[:-4].partition(b"\n")
    loaded = 0
    for content in (b"%s\n%s" % (each, arrays) for each in mutations(header)):
        newest.write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
        with contextlib.suppress(ginrl.Refused):
            loaded += bool(Checkpoints(folder).weights())
        Checkpoints(folder).needed()
    assert 0 < loaded < ROUNDS

import pickle
import tracemalloc

import numpy as np
import pytest

import ginrl
from tests.support import shared


def write_log(folder, iterations, number=float):
    values = {"train_episode_lengths": [10, 30], "train_episode_returns": [number(1), number(4)]}
    log = {f"iteration_{i}": values | {"eval_episode_returns": [i]} for i in range(iterations)}
    path = folder / "logs" / f"log_{iterations - 1}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(log, pickle.HIGHEST_PROTOCOL))
    return path


def test_a_real_run_of_dopamines(tmp_path):
    results = ginrl.load(
        shared("baselines") / "samples/dopamine-run/logs", environment="CartPole-v0"
    )
    last = results.frame.iloc[-1]
    assert (last.iteration, last.train_return, last.environment) == (5, 148.0, "CartPole-v0")
    assert results.frame.step.diff().iloc[-1] == 1_036
    results.save(tmp_path / "report.html")
    assert "Training steps a second" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("number", [float, np.float64, np.float32, np.int64])
def test_the_newest_log_is_read(tmp_path, number):
    write_log(tmp_path, 10, number)
    write_log(tmp_path, 11, number)
    last = ginrl.load(tmp_path).frame.iloc[-1]
    assert (last.step, last.train_return, last.eval_return) == (440, 2.5, 10)


def test_a_numpy_scalar_from_python_2(tmp_path):
    scalar = (
        b"cnumpy.core.multiarray\nscalar\ncnumpy\ndtype\nU\x02f8K\x00K\x01\x87R"
        b"(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tbU\x08"
        b"\x00\x00\x00\x00\x00\x00\x04\xc0\x86R"
    )
    (tmp_path / "log_0").write_bytes(
        b"\x80\x02}U\x0biteration_0}(U\x15train_episode_lengths]K\x07a"
        b"U\x15train_episode_returns]" + scalar + b"aus."
    )
    assert ginrl.load(tmp_path).frame.train_return.tolist() == [-2.5]


def test_a_log_that_is_cut_short_gives_way_to_the_one_before(tmp_path):
    write_log(tmp_path, 2)
    newest = write_log(tmp_path, 3)
    newest.write_bytes(newest.read_bytes()[:-9])
    assert len(ginrl.load(tmp_path).frame) == 2


def test_folder_names_give_the_game_and_the_seeds(tmp_path):
    for name in ("dqn/pong/1", "dqn/pong/2", "iqn/pong/1", "dqn/Qbert/1"):
        write_log(tmp_path / name, 2)
    groups = [(g.environment, g.label, len(g.runs)) for g in ginrl.load(tmp_path).groups]
    assert groups == [
        ("Pong", "Dopamine (dqn)", 2),
        ("Pong", "Dopamine (iqn/pong/1)", 1),
        ("Qbert", "Dopamine (dqn)", 1),
    ]


def test_an_exponent_in_a_folders_name_is_no_seed(tmp_path):
    for name in ("lr_1e-3", "lr_1e-4", "lr_1e-5_1", "lr_1e-5_2", "base-1", "base-2"):
        write_log(tmp_path / name, 2)
    assert [len(group.runs) for group in ginrl.load(tmp_path).groups] == [2, 1, 1, 2]


def test_code_in_a_pickle_is_refused_and_never_run(tmp_path):
    marker = tmp_path / "made"
    (tmp_path / "log_0").write_bytes(f"cos\nmkdir\n(V{marker.as_posix()}\ntR.".encode())
    with pytest.raises(ginrl.Refused, match=r"holds os\.mkdir, and only plain data is read"):
        ginrl.load(tmp_path)
    assert not marker.exists()


@pytest.mark.parametrize(
    "content", [[1, 2], {"iteration_0": {"train_episode_lengths": "x"}}, {"a": 1}]
)
def test_other_pickles_are_refused(tmp_path, content):
    (tmp_path / "log_0").write_bytes(pickle.dumps(content))
    with pytest.raises(ginrl.Refused, match="not a log of Dopamine's"):
        ginrl.load(tmp_path)


@pytest.mark.parametrize("content", [b"}r\xff\xff\xff\x7f.", b"\x80\x05\x96\0\0\0\0\x08\0\0\0."])
def test_a_pickle_that_asks_for_gigabytes_gets_none(tmp_path, content):
    (tmp_path / "log_0").write_bytes(content)
    tracemalloc.start()
    with pytest.raises(ginrl.Refused):
        ginrl.load(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e9

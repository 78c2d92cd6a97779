"""Runs each notebook in a real kernel, with smaller settings added after its "parameters" cell."""

import nbclient
import nbformat
import pytest

from tests.support import REPOSITORY, SHRUNKEN, rows

NOTEBOOKS = REPOSITORY / "notebooks"
SMALL_NETWORK = ["NatureNetwork.hidden = (16,)", "NatureNetwork.convolutions = ((4, 8, 8),)"]


def cells(name, variable, *bindings):
    result = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4).cells
    (parameters,) = (cell for cell in result if "parameters" in cell.metadata.get("tags", ()))
    parameters.source += f"\n{variable} += {[*bindings, 'Runner.threads = 1']!r}"
    for cell in result:
        cell.id = nbformat.v4.new_code_cell().id
    return result


def execute(folder, *passes):
    """Runs the passes in one kernel. Returns each one's text, and its other outputs by type."""
    notebook = nbformat.v4.new_notebook(cells=[cell for each in passes for cell in each])
    nbclient.execute(notebook, cwd=folder, kernel_name="python3", timeout=600)
    for each in passes:
        text, shown = "", {}
        for output in (output for cell in each for output in cell.get("outputs", ())):
            assert output.get("name") != "stderr" or "font cache" in output.text, output.text
            text += output.get("text", "")
            for kind, content in output.get("data", {}).items():
                shown.setdefault(kind, []).append(content)
        yield text, shown


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_it_starts_by_installing_and_is_saved_without_output(path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert f"test_{path.stem[2:]}" in globals()

    commands, install = [], notebook.cells[0].source
    monkeypatch.setattr("subprocess.run", lambda command, **_: commands.append(command))
    exec(install, {})
    assert not commands
    monkeypatch.setattr("importlib.metadata.distributions", lambda **_: [])
    with pytest.raises(AssertionError, match="Fill in REPOSITORY"):
        exec(install, {})
    exec(install.replace('REPOSITORY = ""', 'REPOSITORY = "../clone"'), {})
    assert commands[0][1:] == ["-m", "pip", "install", "--quiet", "../clone"]


@pytest.mark.slow
def test_quick_start(tmp_path):
    size = ["Runner.num_iterations = 2", "Runner.training_steps = 600"]
    ((_, shown),) = execute(tmp_path, cells("1_quick_start", "bindings", *size))
    pages = "".join(shown["text/html"])
    assert '<progress value="1200" max="1200"' in pages and "Iteration 1, step 1,200" in pages
    assert "<video" in pages and len(shown["image/png"]) == 1
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_your_own_agent(tmp_path):
    """The second pass defines every part anew, and continues the runs of the first."""
    size = ["Runner.training_steps = 60"]
    (first, _), (second, shown) = execute(
        tmp_path,
        cells("2_your_own_agent", "tiny", *size, "Runner.num_iterations = 1"),
        cells("2_your_own_agent", "tiny", *size, "Runner.num_iterations = 2"),
    )
    assert "capacity 1,000,000: 60 steps stored" in first
    assert second.count("Continuing from step 60.") == 3
    assert "capacity 1,000,000: 120 steps stored" in second
    assert "capacity 100: 100 steps stored" in second
    assert len(shown["image/png"]) == 1
    assert "best_value" in rows(tmp_path / "runs/bandit/iterations.csv")[0]


@pytest.mark.slow
def test_reproduce_a_baseline(tmp_path):
    """Between the passes the local disk is lost, as it is when Colab disconnects."""
    name, size = "3_reproduce_a_baseline", [*SMALL_NETWORK, "Runner.training_steps = 500"]
    disconnect = [nbformat.v4.new_code_cell("import shutil; shutil.rmtree('runs')")]
    _, _, (text, shown) = execute(
        tmp_path,
        cells(name, "bindings", *size, "Runner.num_iterations = 1")[:-1],
        disconnect,
        cells(name, "bindings", *size, "Runner.num_iterations = 3"),
    )
    assert "Fetched the run from its mirror" in text and "Continuing from step 500." in text
    assert "DQN on Pong: too early to tell" in text
    assert len(shown["image/png"]) == 1 and "<video" in shown["text/html"][-1]


@pytest.mark.slow
def test_inside_the_replay(tmp_path):
    size = ["Runner.training_steps = 600", "DQN.min_replay_history = 500", "Replay.capacity = 400"]
    ((text, shown),) = execute(
        tmp_path, cells("4_inside_the_replay", "bindings", *SMALL_NETWORK, *size)
    )
    assert "The ring holds steps 200 to 599." in text
    assert len(shown["image/png"]) == 3


@pytest.mark.slow
def test_inside_a_world_model(tmp_path):
    pytest.importorskip("vizdoom")
    size = (SHRUNKEN / "world_model.gin").read_text().splitlines()[3:]
    ((text, shown),) = execute(tmp_path, cells("5_inside_a_world_model", "bindings", *size))
    assert "Finished: 5 stages" in text and "Random play on Doom TakeCover" in text
    assert len(shown["image/png"]) == 5

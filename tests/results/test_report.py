import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import ginrl
from ginrl.cli import main
from tests.results.made_runs import make_run
from tests.support import rows

ODD_NAMES = ["<script>", "=1+1", "<img src=x onerror=alert(1)>", r"$\nosuch$", "_hidden", "\x1b[2J"]
on_posix = pytest.mark.skipif(os.name == "nt", reason="Windows allows no such folder names")


@pytest.fixture
def odd_runs(tmp_path):
    for name, config in zip(
        ODD_NAMES, ["dqn", "c51", "rainbow", "iqn", "qr_dqn", "dqn_nature"], strict=True
    ):
        make_run(tmp_path / "runs" / name, np.linspace(-20, 15, 30), gin_file=f"atari/{config}.gin")
    return tmp_path / "runs"


def curves(results, measure):
    return {curve.label: curve for curve in results.panels[0].chart(measure).curves}


def test_seeds_make_one_curve_with_a_band(tmp_path):
    make_run(tmp_path / "a", [1, 2, 9], "Runner.threads = 4", seed=1)
    make_run(tmp_path / "deeper" / "b", [3, 6], "Runner.num_iterations = 2", seed=2)
    ours, published = curves(ginrl.load(tmp_path, tmp_path / "a"), "train_return").values()
    assert ours.steps.tolist() == published.steps.tolist() == [250_000, 500_000, 750_000]
    assert ours.mean.tolist() == [2, 4, 9]
    assert ours.high - ours.mean == pytest.approx([2**0.5, 8**0.5, 0])
    assert published.mean.tolist() == [-20.19, -18.549, -16.331]


def test_a_run_and_its_mirror_count_once(unbroken, tmp_path):
    mirror = shutil.copytree(unbroken, tmp_path / "mirror")
    log = mirror / "iterations.csv"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-1]))
    results = ginrl.load(mirror, unbroken)
    assert [run.path for run in results.runs] == [unbroken]
    assert f"Left out {mirror}: it is a copy of {unbroken}." in str(results)


def test_the_spread_of_a_lone_point_has_a_width(tmp_path):
    make_run(tmp_path / "a", [-20])
    _, published = curves(ginrl.load(tmp_path), "train_return").values()
    steps, low, high = published.band
    assert published.steps.tolist() == [250_000] and steps[0] < steps[1] == 250_000
    assert low[0] == low[1] < -20.19 < high[0] == high[1]


def test_groups_are_named_by_the_bindings_that_differ(tmp_path):
    for rate in (1, 2):
        for game in ("Pong", "Qbert"):
            make_run(
                tmp_path / f"{game}{rate}", [rate], f"Adam.learning_rate = 0.{rate}", game=game
            )
    frame = ginrl.load(tmp_path).frame
    assert frame.group.tolist() == ["DQN (learning_rate=0.1)", "DQN (learning_rate=0.2)"] * 2
    assert frame["Adam.learning_rate"].tolist() == [0.1, 0.2] * 2
    assert frame.run.tolist() == ["Pong1", "Pong2", "Qbert1", "Qbert2"]


def test_an_algorithm_goes_by_its_published_name(unbroken, tmp_path):
    names = {"c51": "C51", "full_rainbow": "Rainbow", "double_dqn": "Double DQN", "iqn": "IQN"}
    for config, name in names.items():
        checked = ginrl.check(f"classic/{config}_cartpole.gin")
        assert checked.agent == "DQN" and checked.summary.startswith(f"{name} on CartPole")
        run = make_run(tmp_path / config, [1], gin_file=f"classic/{config}_cartpole.gin")
        record = json.loads((run / "run.json").read_text())
        (run / "run.json").write_text(json.dumps(record | {"algorithm": checked.algorithm}))
    assert {group.label for group in ginrl.load(tmp_path).groups} == set(names.values())
    assert ginrl.load(unbroken).runs[0].algorithm == "DQN"


def test_of_many_groups_the_best_are_drawn_and_all_are_listed(tmp_path):
    for i in range(12):
        make_run(tmp_path / str(i), [i] * 600, **{"DQN.batch_size": i})
    results = ginrl.load(tmp_path)
    drawn = curves(results, "eval_return")
    assert list(drawn) == [f"DQN (batch_size={i})" for i in range(2, 12)]
    assert drawn["DQN (batch_size=5)"].mean.tolist() == [6] * 250
    results.save(tmp_path / "report.html")
    assert "<th>DQN (batch_size=0)</th>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_each_stage_draws_only_its_own_episodes(tmp_path):
    run = make_run(tmp_path / "run", [0])
    stages = [{"name": name, "steps": 2, "unit": "episodes"} for name in ("play", "fit", "test")]
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"stages": stages}))
    episodes = "phase,step,return\ntrain,1,1\ntrain,2,3\ntrain,5,10\ntrain,6,30\n"
    (run / "episodes.csv").write_text(episodes)
    drawn = ginrl.load(run).panels[0].stage_charts(["episode_return"])
    assert [(x.subject, *x.curves[0].steps, *x.curves[0].mean) for x in drawn] == [
        ("Pong, play stage", 2, 2),
        ("Pong, test stage", 2, 20),
    ]


def test_a_run_in_its_first_iteration_is_drawn_from_its_episodes(tmp_path):
    run = make_run(tmp_path / "run", [], state="running")
    ginrl.load(run).save(tmp_path / "report.html")
    assert "No episode has ended yet" in (tmp_path / "report.html").read_text(encoding="utf-8")
    episodes = "train,900,-21\ntrain,1000,-19\ntrain,2900,-9\ntrain,3000,-7\ntrain,3900,-"
    (run / "episodes.csv").write_text(f"phase,step,return\n{episodes}")
    assert ginrl.load(run).plot().axes[0].lines[0].get_ydata().tolist() == [-20, -8]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", " , ").rstrip(),
        lambda text: text.replace("\n", "\n\n") + ",,,,,,,,,\n",
    ],
)
def test_a_log_saved_by_an_editor_reads_the_same(tmp_path, edit):
    log = make_run(tmp_path / "run", [1, 2]) / "iterations.csv"
    before = ginrl.load(tmp_path).frame
    log.write_bytes(edit(log.read_text()).encode())
    assert ginrl.load(tmp_path).frame.equals(before)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("iterations.csv", "iteration;step;train_return\n0;5;1\n", "no comma-separated column"),
        ("iterations.csv", "iteration,step,train_return\n0,5,high\n", "high"),
        ("episodes.csv", "phase,step,return\ntrain,5,low\n", "low"),
        ("run.json", "{", "no readable run.json"),
        ("run.json", '{"format_version": 1}', "lacks the agent"),
    ],
)
def test_a_damaged_run_is_named_and_left_out(tmp_path, name, text, cause):
    make_run(tmp_path / "good", [1])
    (make_run(tmp_path / "bad", [1]) / name).write_text(text)
    results = ginrl.load(tmp_path)
    assert [run.name for run in results.runs] == ["good"] and cause in str(results)
    with pytest.raises(ginrl.Refused, match=cause):
        ginrl.load(tmp_path / "bad")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "no such folder"),
        ("run --out report.docx", ".html or .png"),
        ("run --out run/iterations.csv", "a run's own log"),
        ("run --out run/run.json/report.html", "a place that you can write"),
        ("run --out a.html --out a.png --measure los", "did you mean loss"),
        ("run --out a.png --measure iqm", "two or more Atari games"),
        ("run --measure loss", "only to figures"),
    ],
)
def test_bad_arguments_are_refused_and_write_nothing(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(make_run(tmp_path / "run", [1]).parent)
    assert main(["report", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [tmp_path / "run"]


@on_posix
def test_odd_names_stay_text_in_every_file_and_the_terminal(odd_runs, tmp_path, capsys):
    outputs = {kind: tmp_path / f"out.{kind}" for kind in ("html", "svg", "pdf", "png", "csv")}
    assert main(["report", str(odd_runs), *(f"--out={path}" for path in outputs.values())]) == 0
    names = [*ODD_NAMES[:-1], r"\x1b[2J"]
    terminal = capsys.readouterr().out
    drawn = "".join(ElementTree.parse(outputs["svg"]).getroot().itertext())
    assert all(name in terminal and name in drawn for name in names) and "\x1b" not in terminal
    assert "<script" not in outputs["html"].read_text(encoding="utf-8")
    table = rows(outputs["csv"])
    assert {row["run"] for row in table} == {*names, "'=1+1"} - {"=1+1"}
    assert table[0]["train_return"] == "-20.0" and table[0]["DQN.head"].startswith("'@")
    assert outputs["pdf"].read_bytes()[:4] == b"%PDF" and outputs["png"].read_bytes()[1:4] == b"PNG"


@pytest.mark.slow
def test_a_report_needs_no_jax(tmp_path):
    make_run(tmp_path / "run", [1])
    code = (
        "import sys, ginrl.cli; ginrl.cli.main(['report', 'run']); assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "report.html").exists()


@on_posix
@pytest.mark.slow
def test_in_a_browser_it_is_quiet_offline_and_fits_a_phone(odd_runs, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    make_run(odd_runs / "qbert", np.linspace(0, 9_000, 30), game="Qbert")
    report = tmp_path / "report.html"
    ginrl.load(odd_runs).save(report)

    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        arguments = [f"--disable-{feature}" for feature in quiet]
        page = playwright.chromium.launch(executable_path=chromium, args=arguments).new_page()
        complaints, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda each: complaints.append(each))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())

        assert page.locator("script, img").count() == 0
        text = page.locator("body").text_content()
        assert all(f"DQN ({name})" in text for name in ODD_NAMES[1:-1]) and "<script>" in text
        captions = page.locator("figcaption").all_text_contents()
        assert {"Normalised IQM, training", "Training return", "Loss", "RAM (MB)"} < set(captions)
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator("polyline").first.bounding_box()["width"] > 200
        assert (complaints, requests) == ([], [report.as_uri()])

"""The docs' commands and links hold."""

import re
import shlex

import pytest

import ginrl
from benchmarks import bindings
from ginrl.cli import build_parser, main, options
from tests.support import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])
SHORT = ["Runner.num_iterations = 1", "Runner.training_steps = 1_100", "Runner.threads = 1"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    for block in blocks(page, "bash"):
        for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
            words = shlex.split(line, comments=True)
            if words and words[0].endswith("ginrl") and "..." not in words:
                yield words[1:]


def test_the_reference_of_bindings_is_current():
    assert bindings.PAGE.read_text(encoding="utf-8") == bindings.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)]+)\)", page.read_text(encoding="utf-8"))
    for name, _, anchor in (link.partition("#") for link in links if "://" not in link):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles]


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if any(commands(p))], ids=lambda p: p.stem)
def test_commands(page, tmp_path, monkeypatch):
    """CartPole runs are shortened, and run. Longer runs are checked, and their uses parsed."""
    monkeypatch.chdir(tmp_path)
    for words in commands(page):
        arguments = build_parser().parse_args(words)
        if words[0] == "sweep":
            assert main([*words, "--dry_run"]) == 0
        elif words[0] == "train" and "classic/dqn_cartpole.gin" in words:
            assert main([*words, "--gin_bindings", *SHORT]) == 0
        elif words[0] == "train":
            assert not ginrl.check(arguments.gin_files, options.gin_bindings(arguments)).notes
        elif words[0] in ("check", "configs") or (tmp_path / words[1]).exists():
            assert main(words) == 0


@pytest.mark.slow
def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,), names = blocks(REPOSITORY / "docs/python.md", "python"), {}
    exec(code.replace('"Runner.seed = 1"', f"*{SHORT}"), names)
    assert names["action"] in (0, 1) and (tmp_path / "report.html").exists()

"""Writes docs/bindings.md from the code's own annotations, defaults and docstrings."""

import dataclasses
import inspect
import re
import typing
from pathlib import Path

from ginrl.config import hints, registry
from ginrl.config.statements import spell

PAGE = Path(__file__).parents[1] / "docs" / "bindings.md"
OPENING = """# Bindings

Every name that a gin file or `--gin_bindings` can set. The defaults are the code's, and a shipped
config may bind others: `ginrl check --gin` prints a config's own. A part is bound as
`DQN.loss = @Huber()`. `python -m benchmarks.bindings` writes this page.
"""


def meanings(kind):
    """Returns the entries under "Attributes:", in the class's docstring and in its bases'."""
    found = {}
    for base in reversed(kind.__mro__):
        section = inspect.cleandoc(vars(base).get("__doc__") or "").partition("Attributes:\n")[2]
        for name, text in re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", section, re.MULTILINE):
            found[name] = " ".join(text.split())
    return found


def takes(hint, entries):
    if parts := [
        f"[{entry.name}](#{entry.name.lower()})"
        for kind in typing.get_args(hint) or [hint]
        for entry in entries
        if inspect.isclass(kind) and issubclass(entry.target, kind)
    ]:
        return ", ".join(parts)
    return hints.describe(hint)


def default(value):
    if value is registry.REQUIRED:
        return "required"
    if not (entry := registry.entry_of(type(value))):
        return f"`{spell(value)}`"
    changed = [
        f"`{field.name} = {spell(getattr(value, field.name))}`"
        for field in dataclasses.fields(value)
        if getattr(value, field.name) != field.default
    ]
    return ", ".join([f"`@{entry.name}()`", *changed])


def section(entry, entries):
    yield f"## {entry.name}\n\n{inspect.getdoc(entry.target).splitlines()[0]}\n"
    if entry.parameters:
        meaning = meanings(entry.target)
        yield "| Name | Default | Takes | Meaning |\n|---|---|---|---|"
        for name, parameter in entry.parameters.items():
            cells = (default(parameter.default), takes(parameter.hint, entries), meaning[name])
            yield f"| `{name}` | {' | '.join(cells)} |"
        yield ""


def page():
    registry.load_built_ins()
    entries = sorted(
        (entry for entry in registry.entries() if entry.built_in),
        key=lambda entry: (entry.name != "Runner", "envs" not in entry.selector, entry.selector),
    )
    return "\n".join([OPENING, *(line for each in entries for line in section(each, entries))])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

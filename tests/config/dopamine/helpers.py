"""Resolves configs without the forecast, which takes far longer than the translation."""

import pytest

from ginrl.config.read import read
from ginrl.config.resolve import resolve
from ginrl.errors import Refused
from ginrl.experiment.plan import plan
from tests.support import shared


def corpus(name=""):
    return shared("gin-corpus") / name


def resolved(file, *bindings):
    resolution = resolve(read([file] if file else [], bindings))
    assert not [*resolution.problems, *resolution.invalid.values()]
    return resolution


def values(file, *bindings):
    return resolved(file, *bindings).config.plain_values()


def notes(file, *bindings):
    return "\n".join(resolved(file, *bindings).notes)


def refusal(file, *bindings):
    with pytest.raises(Refused) as caught:
        plan(resolve(read([file] if file else [], bindings)))
    return str(caught.value)


def assert_has(actual, expected):
    assert {name: actual.get(name, "absent") for name in expected} == expected

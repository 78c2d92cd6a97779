"""Users' parts, annotated as today's Python allows."""

import sys
from typing import TYPE_CHECKING

import pytest

import ginrl
from ginrl.agents import MLP, Network
from tests.support import CARTPOLE, refusal

if TYPE_CHECKING:
    from decimal import Decimal

type Width = int
type Widths = tuple[Width, ...]


@ginrl.configurable
def _aliased_network(hidden: Widths = (8,)) -> Network:
    return MLP(hidden=hidden)


def test_a_type_alias_checks_values_as_its_type_does():
    chosen, name = "DQN.network = @_aliased_network()", "_aliased_network.hidden"
    assert repr(ginrl.check(CARTPOLE, [chosen, f"{name} = [1e1]"]).config[name]) == "(10,)"
    assert "a whole number" in refusal(chosen, f"{name} = [1.5]", files=CARTPOLE)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
@pytest.mark.parametrize("name", ["_LazyMLP", "_lazy_network"])
def test_an_annotation_may_name_what_only_type_checkers_import(name):
    @ginrl.configurable
    class _LazyMLP(MLP):
        price: Decimal | None = None
        width: int = 8

    @ginrl.configurable
    def _lazy_network(price: Decimal | None = None, width: int = 8) -> Network:
        return MLP(hidden=(width,))

    bindings = [f"DQN.network = @{name}()", f"{name}.price = 2"]
    assert ginrl.check(CARTPOLE, bindings).config[f"{name}.price"] == 2
    assert "a whole number" in refusal(*bindings, f"{name}.width = 1.5", files=CARTPOLE)

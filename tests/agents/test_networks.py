import jax
import numpy as np
import pytest

from ginrl.agents import NatureNetwork
from ginrl.agents.products import multiply
from tests.support import refusal


@pytest.mark.parametrize(
    ("rows", "depth", "width"),
    [((5,), 7, 3), ((2, 3), 7, 40), ((4,), 2050, 512), ((4,), 2051, 512), ((1,), 2050, 512)],
)
def test_each_form_of_a_product_gives_numpys_values_and_gradients(rows, depth, width):
    rng = np.random.default_rng(0)
    shapes = (*rows, depth), (depth, width), (*rows, width)
    x, kernel, g = (rng.normal(size=shape).astype(np.float32) for shape in shapes)

    @jax.jit
    def both_ways(x, kernel):
        y, pull_back = jax.vjp(multiply, x, kernel)
        return y, *pull_back(g)

    wanted = x @ kernel, g @ kernel.T, x.reshape(-1, depth).T @ g.reshape(-1, width)
    for ours, theirs in zip(both_ways(x, kernel), wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_motion_leaves_only_what_moved_and_the_last_frame():
    stack = np.full((1, 1, 2, 3), 0.5, np.float32)
    stack[0, 0, 0] = 0.5, 0.75, 0.25
    seen = NatureNetwork(motion=4.0, contrast=2.0).emphasised(stack)
    np.testing.assert_allclose(seen[0, 0], [[1, -4 / 3, -0.25], [0, 0, 0.25]], atol=1e-6)


@pytest.mark.parametrize("binding", ["Atari.stack_size = 1", "Atari.colour = True"])
def test_motion_needs_several_grey_frames(binding):
    assert "two or more grey frames" in refusal("NatureNetwork.motion = 8", binding)

"""An exploration rule: DQN learns as usual, and every action is random."""

import ginrl


@ginrl.configurable
def random_actions(choice):
    return choice.rng.integers(choice.num_actions, size=choice.count)

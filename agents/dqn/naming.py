"""What the papers call an agent that is made of these parts."""

from ginrl.agents.dqn.heads import Categorical, Head, ImplicitQuantiles, Quantiles
from ginrl.agents.dqn.targets import Double, Munchausen, Target
from ginrl.agents.replay import Prioritized, Sampler

_BY_HEAD: dict[type, str] = {Categorical: "C51", Quantiles: "QR-DQN", ImplicitQuantiles: "IQN"}


def published_name(head: Head, target: Target, sampler: Sampler) -> str:
    if isinstance(head, Categorical) and isinstance(sampler, Prioritized):
        return "Rainbow"
    name = _BY_HEAD.get(type(head), "DQN")
    return f"{type(target).__name__} {name}" if type(target) in (Double, Munchausen) else name

"""Finds which of Dopamine's agents a config means, and assembles it from our parts."""

from ginrl.config import registry
from ginrl.config.dopamine import parts
from ginrl.config.dopamine.sheet import IMPLIED, Setting, Sheet, latest
from ginrl.config.dopamine.signatures import AGENT_NAMES, AGENTS, BUFFERS, AgentClass
from ginrl.config.hints import NonNegative
from ginrl.config.statements import Reference
from ginrl.errors import Problem

_FACTORIES = ("create_agent", "create_continuous_agent")
_SUM_TREE = "PrioritizedSamplingDistribution"
_SCHEDULES = ("linearly_decaying_epsilon", "identity_epsilon", "zero_epsilon")


def choose(sheet: Sheet) -> bool:
    """Sets `sheet.agent`, unless the config is a native one. Returns False after refusing it."""
    name, native = sheet.get(_FACTORIES, "agent_name"), sheet.winner("Runner.agent")
    agent = AGENT_NAMES.get(sheet.choice(name, AGENT_NAMES)) if name.is_bound else None
    if name.is_bound and not agent:
        return False
    if native.is_bound and not 0 <= name.position < native.position:
        if agent:
            _compare(sheet, name, agent)
        return True
    sheet.agent = agent or _infer(sheet)
    return sheet.agent is not None


def translate(sheet: Sheet) -> None:
    if sheet.agent:
        sheet.put("Runner.agent", IMPLIED, Reference(sheet.agent.native))
    sheet.put("Runner.seed", sheet.of_agent("seed"))
    native = sheet.agent.native if sheet.agent else sheet.part("Runner.agent").selector
    {"SAC": _sac, "PPO": _ppo}.get(native, _value_based)(sheet)


def _infer(sheet: Sheet) -> AgentClass | None:
    """Returns the most derived agent that the files bind: such a file binds its parents too."""
    bound = [s for s in sheet.dopamine.values() if s.selector in AGENTS]
    in_files = [s for s in bound if not s.origin.startswith("--")]
    by_class = {agent.lineage[0]: agent for agent in AGENT_NAMES.values()}
    if not bound:
        cause = "the config names no agent, and binds none of Dopamine's."
        fix = "add a whole config with --gin_files, or name the agent with --agent_name."
        sheet.missing.append(Problem("create_agent.agent_name", cause, fix))
        return None
    clue = max(in_files or bound, key=lambda setting: len(by_class[setting.selector].lineage))
    sheet.note(clue, f"the config names no agent, so it is taken to be {clue.selector}")
    return by_class[clue.selector]


def _compare(sheet: Sheet, name: Setting, agent: AgentClass) -> None:
    """Checks an agent's name against the native config that it was put on."""
    same = sheet.part("Runner.agent").selector == agent.native
    if same and agent.head in ("", sheet.part("DQN.head").selector):
        sheet.note_no_effect(name, "the native config has chosen the agent's parts")
    else:
        cause = f"the native config builds another agent ({sheet.winner('Runner.agent').place})."
        sheet.refuse(name, cause, "start from that agent's own file; `ginrl configs` lists ours.")


def _value_based(sheet: Sheet) -> None:
    sheet.copy("DQN", "gamma update_horizon min_replay_history update_period target_update_period")
    sheet.copy("DQN", "noisy dueling")
    sheet.put("DQN.updates_per_period", sheet.of_agent("num_updates_per_train_step"))
    sheet.put_part("DQN.target", sheet.of_agent("double_dqn"), {True: "Double", False: "Greedy"})
    augmentation = sheet.of_agent("data_augmentation")
    sheet.put_part("DQN.augmentation", augmentation, {True: "RandomShift", False: None})
    _head_and_loss(sheet)
    _exploration(sheet)
    _sampler(sheet)
    _replay(sheet, "DQN")
    parts.network(sheet, "DQN")
    parts.optimizer(sheet, "DQN")


def _head_and_loss(sheet: Sheet) -> None:
    if sheet.agent:
        head = sheet.agent.head
        loss = {"Scalar": "Huber", "Categorical": "CrossEntropy"}.get(head, "QuantileHuber")
        sheet.put("DQN.head", IMPLIED, Reference(head))
        sheet.put("DQN.loss", IMPLIED, Reference(loss))
    distributional = sheet.of_agent("distributional")
    sheet.put_part("DQN.head", distributional, {True: "Categorical", False: "Scalar"})
    sheet.put_part("DQN.loss", distributional, {True: "CrossEntropy", False: "Huber"})

    match (part := sheet.part("DQN.head")).selector:
        case "Scalar":
            _scalar_loss(sheet, distributional)
        case "Categorical":
            sheet.copy(part.name, "num_atoms vmax")
            vmin = sheet.of_agent("vmin")
            if sheet.agent and vmin.value == 0:
                reason = f"Dopamine takes 0 for unset, and uses -vmax. For 0, bind {part.name}.vmin"
                sheet.note_no_effect(vmin, reason)
            else:
                sheet.put(f"{part.name}.vmin", vmin)
        case "Quantiles":
            sheet.copy(part.name, "num_atoms")
            sheet.copy("QuantileHuber", "kappa")
            if sheet.agent and (kappa := sheet.of_agent("kappa")).value not in (1, None):
                sheet.note(kappa, "our loss is divided by kappa, and Dopamine's QR-DQN's is not")
        case "ImplicitQuantiles":
            sheet.copy(part.name, "num_tau_samples num_tau_prime_samples num_quantile_samples")
            sheet.copy(part.name, "quantile_embedding_dim")
            sheet.copy("QuantileHuber", "kappa")


def _scalar_loss(sheet: Sheet, distributional: Setting) -> None:
    if not sheet.agent or distributional.is_absent:
        loss_type = sheet.of_agent("loss_type")
        sheet.put_part("DQN.loss", loss_type, {"mse": "MSE", "huber": "Huber"})
        if sheet.agent and not loss_type.is_absent and not sheet.winner("DQN.loss").is_bound:
            sheet.note(
                loss_type,
                "the loss is MSE, as from Dopamine 4.0.5 on. For the Huber loss of earlier "
                "releases, bind JaxDQNAgent.loss_type = 'huber'",
            )
    elif (atoms := sheet.of_agent("num_atoms")).value != 1:
        sheet.note(atoms, "a Q-value is one output here, where Dopamine sums this many")
    mse = sheet.of_agent("mse_loss")
    if mse.is_bound:
        loss = "MSE" if sheet.choice(mse, (True, False)) else "Huber"
        sheet.put("DQN.loss", latest(mse, distributional), Reference(loss))


def _exploration(sheet: Sheet) -> None:
    sheet.put("DQN.exploration", IMPLIED, Reference("EpsilonGreedy"))
    sheet.copy("EpsilonGreedy", "epsilon_eval")
    function = sheet.of_agent("epsilon_fn")
    epsilon, period = sheet.of_agent("epsilon_train"), sheet.of_agent("epsilon_decay_period")
    schedule = sheet.choice(function, _SCHEDULES)
    noisy = (sheet.of_agent("noisy").value, sheet.value("DQN.noisy"))
    if sheet.agent and all(str(x).lower() == "true" for x in noisy):  # A flag's false is text.
        for setting in (function, epsilon, period):
            sheet.note_no_effect(setting, "as in Dopamine, a noisy agent trains with epsilon 0")
        schedule, function = "zero_epsilon", IMPLIED
    elif schedule != "linearly_decaying_epsilon":
        sheet.note_no_effect(period, "epsilon_fn holds epsilon constant")

    if schedule == "zero_epsilon":
        sheet.put("EpsilonGreedy.epsilon_train", function, 0.0)
    else:
        sheet.put("EpsilonGreedy.epsilon_train", epsilon)
    name = "EpsilonGreedy.epsilon_decay_period"
    if schedule != "linearly_decaying_epsilon":
        sheet.put(name, function, 0)
    else:
        was_constant = not sheet.agent and sheet.value(name) == 0
        sheet.put(name, latest(period, function) if was_constant else period, period.value)


def _sampler(sheet: Sheet) -> None:
    scheme = sheet.of_agent("replay_scheme")
    if sheet.agent and sheet.agent.head == "ImplicitQuantiles":
        if sheet.choice(scheme, ("uniform", "prioritized")) == "prioritized":
            sheet.note_no_effect(scheme, "Dopamine's IQN never sets priorities, so it is uniform")
        return
    sheet.put_part("DQN.sampler", scheme, {"uniform": "Uniform", "prioritized": "Prioritized"})
    if (sampler := sheet.part("DQN.sampler")).selector != "Prioritized":
        return
    # Dopamine's agents take a root of the loss before this exponent applies.
    exponent = sheet.get(_SUM_TREE, "priority_exponent")
    if (value := sheet.checked(exponent, NonNegative)) is not None:
        sheet.put(f"{sampler.name}.priority_exponent", exponent, value / 2)
    if sheet.agent and scheme.selector.startswith("Jax"):
        sheet.note(scheme, "replay is prioritized, which Dopamine 4.1 switches off by accident")
    if sheet.agent and scheme.selector == "JaxQuantileAgent":
        sheet.put(f"{sampler.name}.importance_exponent", IMPLIED, 0.0)
        sheet.note(scheme, "as in Dopamine's QR-DQN, importance weights do not reach the gradient")


def _replay(sheet: Sheet, agent: str) -> None:
    """Takes the capacity and the batch size from whichever buffer class they are bound on."""
    capacities = [
        sheet.get(owner, parameter)
        for owner in (*BUFFERS, _SUM_TREE)
        for parameter in ("replay_capacity", "max_capacity")
    ]
    capacity, batch_size = _last_word(sheet, capacities), sheet.get(BUFFERS, "batch_size")
    actual = _batch_size_owner(sheet, agent, batch_size)
    sheet.put(f"{agent}.replay", IMPLIED, Reference("Replay"))
    has_defaults = not sheet.agent or sheet.agent.lineage[-1] == "DQNAgent"
    for name, setting in (("Replay.capacity", capacity), (f"{actual}.batch_size", batch_size)):
        if setting.is_bound or has_defaults:
            sheet.put(name, setting)
    sheet.require("Replay.capacity", "ReplayBuffer.max_capacity", "1_000_000")
    sheet.require(f"{actual}.batch_size", "ReplayBuffer.batch_size", "32")


def _batch_size_owner(sheet: Sheet, agent: str, batch_size: Setting) -> str:
    """Returns the user's own agent, unless a binding there would hide a later one on its parent."""
    part = sheet.part("Runner.agent")
    parents = [base.name for entry in registry.matching(part.selector) for base in entry.lineage]
    is_later = sheet.winner(f"{agent}.batch_size").position > batch_size.position
    lacks_one = sheet.value(f"{part.name}.batch_size") is None
    return agent if lacks_one or (is_later and agent in parents) else part.name


def _last_word(sheet: Sheet, capacities: list[Setting]) -> Setting:
    """Returns the capacity that applies, and notes another one in the same file."""
    last = latest(*capacities)
    file = last.origin.rpartition(":")[0]
    beside = [s for s in capacities if file and s.origin.rpartition(":")[0] == file]
    if buffers := [s for s in beside if s.selector != _SUM_TREE]:
        last = latest(*buffers)  # The sum tree's size need only be large enough.
    for setting in beside:
        if setting.value != last.value:
            sheet.note_no_effect(setting, f"{last.name} sets the capacity")
    return last


def _sac(sheet: Sheet) -> None:
    sheet.copy("SAC", "gamma update_horizon min_replay_history update_period reward_scale_factor")
    sheet.copy("SAC", "target_smoothing_coefficient target_entropy")
    _replay(sheet, "SAC")
    parts.network(sheet, "SAC")
    parts.optimizer(sheet, "SAC")


def _ppo(sheet: Sheet) -> None:
    sheet.copy("PPO", "update_period num_epochs batch_size gamma lambda_ epsilon")
    sheet.copy("PPO", "vf_coefficient entropy_coefficient clip_critic_loss")
    if parts.network(sheet, "PPO") == "PPODiscreteActorCriticNetwork":
        sheet.put("PPO.shared_network", sheet.of_agent("network"), True)
    parts.optimizer(sheet, "PPO")
    sheet.copy(sheet.part("PPO.optimizer").name, "max_gradient_norm")
    for owner in BUFFERS:
        for parameter in ("replay_capacity", "max_capacity", "batch_size"):
            reason = "PPO has no replay, and PPO.update_period is the length of its rollout"
            sheet.note_no_effect(sheet.get(owner, parameter), reason)

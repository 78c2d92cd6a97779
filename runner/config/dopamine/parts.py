"""Translates the network and the optimizer, which every agent has."""

import dataclasses
from typing import Annotated, Any, NamedTuple

from ginrl.config.dopamine.sheet import IMPLIED, Setting, Sheet, is_native, latest
from ginrl.config.dopamine.signatures import BUILT_IN_OPTIMIZERS, NETWORKS
from ginrl.config.hints import Count, Range
from ginrl.config.statements import Reference


class _Optimizer(NamedTuple):
    owner: str  # The configurable that holds its parameters.
    native: str
    parameters: dict[str, str]  # Ours by theirs, besides the learning rate.
    form: dict[str, Any]  # What makes our arithmetic the same.


_BETAS = {"beta1": "beta1", "beta2": "beta2"}
_JAX_OPTIMIZERS = {
    "adam": _Optimizer(
        "create_optimizer", "Adam", {**_BETAS, "eps": "eps"}, {"eps_before_correction": False}
    ),
    "rmsprop": _Optimizer(
        "create_optimizer",
        "RMSProp",
        {"beta2": "decay", "eps": "eps", "centered": "centered"},
        {"initial_scale": 0.0},
    ),
    "sgd": _Optimizer("create_optimizer", "SGD", {}, {}),
}
_TF_OPTIMIZERS = {
    optimizer.owner: optimizer
    for optimizer in (
        _Optimizer(
            "AdamOptimizer", "Adam", {**_BETAS, "epsilon": "eps"}, {"eps_before_correction": True}
        ),
        _Optimizer(
            "RMSPropOptimizer",
            "RMSProp",
            {"decay": "decay", "momentum": "momentum", "epsilon": "eps", "centered": "centered"},
            {"initial_scale": 1.0},
        ),
        _Optimizer("GradientDescentOptimizer", "SGD", {}, {}),
        _Optimizer("MomentumOptimizer", "SGD", {"momentum": "momentum"}, {}),
    )
}
_OPTIMIZERS = _JAX_OPTIMIZERS | _TF_OPTIMIZERS


def optimizer(sheet: Sheet, agent: str) -> None:
    slot, choice = f"{agent}.optimizer", sheet.of_agent("optimizer")
    before, chosen = sheet.part(slot), None
    if choice.value is None and not choice.is_bound and sheet.agent:
        _built_in_optimizer(sheet, slot, choice)
        return
    if is_native(choice.value):
        sheet.put(slot, choice)
    elif choice.is_bound or sheet.agent:
        table = _TF_OPTIMIZERS if isinstance(choice.value, Reference) else _JAX_OPTIMIZERS
        if not (chosen := table.get(sheet.choice(choice, table))):
            return
        sheet.put(slot, choice, Reference(chosen.native))

    part, scope = sheet.part(slot), getattr(choice.value, "scope", "")
    for candidate in _OPTIMIZERS.values():
        # Under a native config any spelling will do, but Dopamine reads only its own.
        reaches = not sheet.agent or (chosen and candidate.owner == chosen.owner)
        if candidate.native == part.selector and reaches:
            is_new = candidate is chosen and bool(sheet.agent or part != before)
            _optimizer_values(sheet, candidate, part, scope, is_new)


def _optimizer_values(
    sheet: Sheet, optimizer: _Optimizer, part: Reference, scope: str, is_new: bool
) -> None:
    """A new optimizer starts from Dopamine's defaults. One that was there keeps its values."""
    for theirs, ours in {"learning_rate": "learning_rate", **optimizer.parameters}.items():
        setting = sheet.get(optimizer.owner, theirs, scope)
        if setting.is_bound or (is_new and setting.value is not None):
            sheet.put(f"{part.name}.{ours}", setting, anyway=True)
        elif is_new:
            sheet.require(f"{part.name}.{ours}", f"tf.train.{setting.name}", "...")
    for parameter, value in optimizer.form.items() if is_new else ():
        sheet.put(f"{part.name}.{parameter}", IMPLIED, value, anyway=True)

    anneal, name = sheet.get(optimizer.owner, "anneal_learning_rate"), f"{part.name}.anneal_steps"
    if sheet.choice(anneal, (True, False)) if anneal.is_bound else sheet.value(name):
        steps = sheet.get(optimizer.owner, "anneal_steps")
        if steps.is_bound or not sheet.value(name):
            sheet.put(name, latest(steps, anneal), steps.value)
    elif anneal.is_bound:
        sheet.put(name, anneal, None)


def _built_in_optimizer(sheet: Sheet, slot: str, choice: Setting) -> None:
    owner, values = BUILT_IN_OPTIMIZERS[choice.selector]
    built_in = _TF_OPTIMIZERS[owner]
    sheet.put(slot, IMPLIED, Reference(built_in.native))
    for theirs, value in (values | built_in.form).items():
        sheet.put(f"{built_in.native}.{built_in.parameters.get(theirs, theirs)}", IMPLIED, value)
    for name, other in _TF_OPTIMIZERS.items():
        for parameter in ("learning_rate", *other.parameters):
            reason = f"as in Dopamine, it needs {choice.name} = @tf.train.{name}()"
            sheet.note_no_effect(sheet.get(name, parameter), reason)


def network(sheet: Sheet, agent: str) -> str | None:
    """Returns the name of Dopamine's network, if the config chooses one."""
    slot, choice, chosen = f"{agent}.network", sheet.of_agent("network"), None
    if is_native(choice.value):
        sheet.put(slot, choice)  # It must be one of our kind, which is checked with the rest.
    elif (choice.is_bound or sheet.agent) and (chosen := sheet.choice(choice, NETWORKS)):
        native, values, _, caveat = NETWORKS[chosen]
        sheet.put(slot, choice, Reference(native))
        if sheet.part(slot).selector == native:
            for parameter, value in values.items():
                sheet.put(f"{native}.{parameter}", choice, value)
            if caveat:
                sheet.note(choice, caveat)

    part, scope = sheet.part(slot), getattr(choice.value, "scope", "")
    owners = [
        name
        for name, candidate in NETWORKS.items()
        if candidate.native == part.selector and (name == chosen or not sheet.agent)
    ]

    def get(parameter: str) -> Setting:
        setting = sheet.get(owners, parameter, scope)
        # Whatever their order, a network's own parameters refine the choice of that network.
        position = max(setting.position, choice.position) if setting.is_bound else -1
        return dataclasses.replace(setting, position=position)

    renamed = {"min_vals": "min_vals", "max_vals": "max_vals", "fourier_basis_order": "order"}
    for theirs, ours in renamed.items():
        if (setting := get(theirs)).is_bound:
            sheet.put(f"{part.name}.{ours}", setting)
    if part.selector == "MLP":
        source = get if agent == "DQN" else sheet.of_agent
        _dense_layers(sheet, agent, part, source("num_layers"), source("hidden_units"))
        sheet.copy(part.name, "activation")
    elif part.selector == "ImpalaNetwork":
        _impala(sheet, part, get("nn_scale"))
    return chosen


def _dense_layers(
    sheet: Sheet, agent: str, part: Reference, depth: Setting, width: Setting
) -> None:
    name = f"{part.name}.hidden"
    now = sheet.winner(name).value
    if not (isinstance(now, list | tuple) and now):
        now = {"SAC": (256, 256), "PPO": (64, 64)}.get(agent, (512, 512))
    if depth.is_bound or width.is_bound:
        count = sheet.checked(depth, Annotated[int, Range(0, 1000)]) if depth.is_bound else len(now)
        units = sheet.checked(width, Count) if width.is_bound else now[0]
        if count is not None and units is not None:
            sheet.put(name, latest(depth, width), (units,) * count)


def _impala(sheet: Sheet, part: Reference, scale: Setting) -> None:
    sizes = sheet.get("ImpalaEncoder", "stack_sizes")
    factor, channels = sheet.checked(scale, Count), sheet.checked(sizes, tuple[Count, ...])
    if channels is not None:
        scaled = tuple((factor or 1) * count for count in channels)
        sheet.put(f"{part.name}.channels", latest(sizes, scale), scaled)
    sheet.put(f"{part.name}.num_blocks", sheet.get("ImpalaEncoder", "num_blocks"))

"""Translates the runner and the environment."""

import gymnasium

from ginrl.config.dopamine.sheet import IMPLIED, Setting, Sheet, latest
from ginrl.config.dopamine.signatures import ATARI_100K, RUNNERS
from ginrl.config.statements import Reference

_ENVIRONMENTS = {
    "create_atari_environment": "Atari",
    "create_gym_environment": "Gym",
    "create_minatar_env": "MinAtar",
}
_SCHEDULES = ("continuous_train_and_eval", "continuous_train")
_OLDEST_MUJOCO = 4  # Earlier versions need mujoco-py, which is no longer maintained.


def translate(sheet: Sheet) -> None:
    runners = _runner(sheet)
    sheet.put_part("Runner.environment", _environment_fn(sheet, runners), _ENVIRONMENTS)
    part = sheet.part("Runner.environment")
    if not isinstance(sheet.value("Runner.environment"), Reference):
        return
    sheet.put(f"{part.name}.clip_rewards", sheet.get(runners, "clip_rewards"))
    sheet.copy(part.name, "stack_size")
    match part.selector:
        case "Atari":
            _atari(sheet, part.name, runners)
        case "Gym":
            _gym(sheet, part.name)
        case "MinAtar":
            _game(sheet, part.name, sheet.get("create_minatar_env", "game_name"), "'breakout'")


def _runner(sheet: Sheet) -> list[str]:
    """Returns the runner classes whose bindings count, the one that Dopamine builds first."""
    if sheet.agent is ATARI_100K:
        schedule, trains_only = IMPLIED, False
    else:
        schedule = sheet.get(("create_runner", "create_continuous_runner"), "schedule")
        trains_only = sheet.choice(schedule, _SCHEDULES) == "continuous_train"
    runners = _runner_classes(sheet, trains_only)
    for parameter in ("num_iterations", "training_steps", "max_steps_per_episode"):
        sheet.put(f"Runner.{parameter}", sheet.get(runners, parameter))

    steps = sheet.get(runners, "evaluation_steps")
    if not (trains_only and sheet.agent):
        sheet.put("Runner.evaluation_steps", steps)
    if not trains_only:
        if not sheet.agent and steps.value == 0:
            sheet.note_no_effect(schedule, "Runner.evaluation_steps is 0")
    else:
        sheet.put("Runner.evaluation_steps", schedule, 0)
        if sheet.agent and steps.value:
            reason = f"continuous_train never evaluates. Bind {schedule.name} = {_SCHEDULES[0]!r}"
            sheet.note_no_effect(steps, reason)
    sheet.put("Runner.evaluation_episodes", sheet.get(runners, "num_eval_episodes"))
    return runners


def _runner_classes(sheet: Sheet, trains_only: bool) -> list[str]:
    if not sheet.agent:
        return list(RUNNERS)
    if sheet.agent is ATARI_100K:
        return ["DataEfficientAtariRunner", "MaxEpisodeEvalRunner", "Runner"]
    discrete = sheet.agent.native == "DQN" or (
        sheet.agent.native == "PPO" and ("", "create_agent", "agent_name") in sheet.dopamine
    )
    # Runner's bindings do not reach a ContinuousRunner in Dopamine, but they are our spelling too.
    lineage = ["TrainRunner"] if discrete else ["ContinuousTrainRunner", "ContinuousRunner"]
    return [*lineage[not trains_only :], "Runner"]


def _environment_fn(sheet: Sheet, runners: list[str]) -> Setting:
    parameter = "create_environment_fn"
    if not sheet.agent or sheet.agent is ATARI_100K:
        return sheet.get(runners, parameter)
    own = sheet.get(runners[0], parameter)  # A subclass passes its own up.
    if own.is_bound or any(
        owner in (own.value.selector, "Runner") and key in ("game_name", "environment_name")
        for _, owner, key in sheet.dopamine
    ):
        return own
    # Dopamine would stop here for want of a game, so the author's meaning is plain.
    if not (other := sheet.get(RUNNERS, parameter)).is_bound:
        return own
    sheet.note(other, f"this is used, though under this schedule Dopamine reads only {own.name}")
    return other


def _game(sheet: Sheet, owner: str, game: Setting, example: str) -> None:
    if game.is_bound:
        sheet.put(f"{owner}.game", game)
    sheet.require(f"{owner}.game", game.name, example)


def _atari(sheet: Sheet, owner: str, runners: list[str]) -> None:
    owners = ["create_atari_environment", *runners]
    _game(sheet, owner, sheet.get(owners, "game_name"), "'Pong'")
    sheet.put(f"{owner}.sticky_actions", sheet.get(owners, "sticky_actions"))
    sheet.put(f"{owner}.max_noops", sheet.get(runners, "max_noops"))
    if sheet.agent and sheet.agent.native == "PPO":
        sheet.put(f"{owner}.stack_size", IMPLIED, 4)

    for_ppo = sheet.get(owners, "use_ppo_preprocessing")
    if sheet.choice(for_ppo, (True, False)):
        sheet.put(f"{owner}.terminal_on_life_loss", for_ppo, True)
        sheet.put(f"{owner}.max_noops", for_ppo, 30)
        sheet.note(for_ppo, "FIRE is not pressed at a reset here, and returns are of whole games")
    else:
        for parameter in ("frame_skip", "terminal_on_life_loss", "screen_size"):
            sheet.put(f"{owner}.{parameter}", sheet.get("AtariPreprocessing", parameter))


def _gym(sheet: Sheet, owner: str) -> None:
    function = "create_gym_environment"
    name, version = sheet.get(function, "environment_name"), sheet.get(function, "version")
    if name.is_bound or version.is_bound:
        now = str(sheet.winner(f"{owner}.name").value or "").rpartition("-v")[0]
        stem = sheet.checked(name, str) if name.is_bound else now
        # Under a native config, a name alone means its newest version.
        number = sheet.checked(version, str) if version.is_bound or sheet.agent else ""
        if stem and number is not None:
            source = latest(name, version)
            asked = "-".join(filter(None, [stem.strip(), number.strip()]))
            sheet.put(f"{owner}.name", source, today := _todays_version(asked))
            if today != asked:
                sheet.note(source, f"{asked} is retired, so {today} is used; scores may differ")
    sheet.require(f"{owner}.name", name.name, "'CartPole'")

    legacy, for_ppo = (sheet.get(function, f"use_{x}") for x in ("legacy_gym", "ppo_preprocessing"))
    normalizes = sheet.choice(for_ppo, (True, False))
    if normalizes and sheet.agent and not sheet.choice(legacy, (True, False)):
        sheet.note_no_effect(for_ppo, f"as in Dopamine, it needs {legacy.name} = True")
    elif sheet.part("Runner.agent").selector == "PPO":
        sheet.put("PPO.normalize_observations", for_ppo)
        sheet.put("PPO.normalize_rewards", for_ppo)
    elif normalizes:
        sheet.refuse(for_ppo, "here only PPO normalizes its inputs.", "remove the line.")
    if not normalizes:
        sheet.note_no_effect(legacy, "ginrl always uses Gymnasium")
        if sheet.agent and (cap := sheet.winner("Runner.max_steps_per_episode")).value is None:
            sheet.note(cap, "the environment's own time limit applies, which Dopamine removes")


def _todays_version(name: str) -> str:
    """Returns `name`, or the newest version of that environment if this one no longer runs."""
    stem, _, number = name.rpartition("-v")
    versions = {
        spec.version or 0: spec
        for spec in gymnasium.registry.values()
        if spec.id.lower().rpartition("-v")[0] == stem.lower()
    }
    if not (stem and number.isdecimal() and len(number) < 9 and versions):
        return name
    asked, newest = int(number), versions[max(versions)]
    oldest = _OLDEST_MUJOCO if "mujoco" in str(newest.entry_point) else min(versions)
    return newest.id if asked < oldest else name

"""Turns a config that uses Dopamine's names into a native one."""

import dataclasses
from typing import Any

from ginrl.config import registry
from ginrl.config.dopamine import agents, names, runs
from ginrl.config.dopamine.sheet import Setting, Sheet, is_users
from ginrl.config.dopamine.signatures import AGENT_NAMES, AGENTS, CONSTANTS, SIGNATURES, Inert, Only
from ginrl.config.macros import expand_macros
from ginrl.config.read import Source
from ginrl.config.resolve import run_import
from ginrl.config.statements import Binding, Import, Macro, Reference, map_leaves, spell
from ginrl.errors import Problem, closest


def translate(source: Source) -> Source:
    """Returns `source` in native statements. Faults are collected, not raised."""
    # Users' modules come first, because their names and constants take precedence.
    registry.load_built_ins()
    imports, problems = _take_imports([s for s in source.statements if isinstance(s, Import)])
    bindings = [s for s in source.statements if isinstance(s, Binding)]
    problems = [*source.problems, *problems]
    if lacking := _lab_problems(source):
        return Source([], [*lacking, *problems])  # All else would follow from these.

    expansion = expand_macros(_settings(bindings))
    problems += expansion.problems
    sheet = _sort(expansion.bindings)
    if agents.choose(sheet):
        agents.translate(sheet)
        runs.translate(sheet)
        _account_for_the_rest(sheet)
    problems += dict.fromkeys(sheet.problems)
    return Source(
        [*imports, *expansion.unused, *_in_order(sheet.native)],
        problems or sheet.missing,  # What is missing most likely follows from another fault.
        [*source.notes, *sheet.notes],
    )


def _take_imports(statements: list[Import]) -> tuple[list[Import], list[Problem]]:
    """Runs the imports that are the user's own. Returns those that worked, and the problems."""
    imports, problems = [], []
    for statement in statements:
        if names.is_from_a_fork(statement.module) and not _lab_of(statement):
            problems.append(
                Problem(
                    f"{statement.origin}: import {statement.module}",
                    "no release of Dopamine has this module, so it is most likely a fork's.",
                    "ginrl cannot run a fork's code: port what it adds as a part, and import that.",
                )
            )
        elif not names.is_never_imported(statement.module):
            if problem := run_import(statement):
                problems.append(problem)
            else:
                imports.append(statement)
    return imports, problems


def _lab_of(statement: Import) -> str | None:
    is_lab = statement.module.startswith("dopamine.labs.")
    return names.lab_feature(statement.module) if is_lab else None


def _lab_problems(source: Source) -> list[Problem]:
    """Returns a problem for each research lab that the config draws on."""
    places: dict[str | None, str] = {}
    for s in source.statements:
        if isinstance(s, Import):
            places.setdefault(_lab_of(s), f"{s.origin}: import {s.module}")
        elif s.parameter and not registry.matching(s.selector):
            places.setdefault(names.lab_feature(s.selector), s.place)
    fix = "run this file with Dopamine, or see `ginrl configs` for the agents that are here."
    return [
        Problem(place, f"this needs {feature}, which ginrl lacks.", fix)
        for feature, place in places.items()
        if feature
    ]


def _settings(bindings: list[Binding]) -> list[Binding]:
    """Numbers the bindings, and fills in Dopamine's constants."""
    defined = {binding.name for binding in bindings if not binding.parameter}

    def fill(leaf: Any) -> Any:
        if isinstance(leaf, Macro) and not (leaf.name in defined or registry.constants(leaf.name)):
            matches = (v for name, v in CONSTANTS.items() if f".{name}".endswith(f".{leaf.name}"))
            return next(matches, leaf)
        return leaf

    return [
        Setting(**vars(b) | {"value": map_leaves(fill, b.value)}, written=b.place, position=i)
        for i, b in enumerate(bindings)
    ]


def _sort(settings: list[Any]) -> Sheet:
    dopamine: list[Setting] = []
    native: list[Setting] = []
    unknown: list[Setting] = []
    for setting in settings:
        owner = names.owner_of(setting)
        if not owner or is_users(setting.selector):
            native.append(setting)
        else:
            known = setting.parameter in SIGNATURES[owner]
            (dopamine if known else unknown).append(dataclasses.replace(setting, selector=owner))
    sheet = Sheet(dopamine, native)
    for setting in unknown:
        owner, parameter = setting.selector, setting.parameter
        match = _meant(owner, parameter)
        fix = "if it is a fork's, port what it does as a part, or remove the line to go without."
        sheet.refuse(
            setting,
            f"Dopamine's {owner} has no parameter {parameter}.",
            f"did you mean {match}? Otherwise, {fix}" if match else fix,
        )
    return sheet


def _meant(owner: str, parameter: str) -> str | None:
    """Returns the binding that was most likely meant: a parent's, a namesake's, or a near miss."""
    holders = [name for name, signature in SIGNATURES.items() if parameter in signature]
    lineage = next((a.lineage for a in AGENT_NAMES.values() if a.lineage[0] == owner), ())
    if holder := next((name for name in lineage if name in holders), closest(owner, holders)):
        return f"{holder}.{parameter}"
    near = closest(parameter, SIGNATURES[owner])
    return near and f"{owner}.{near}"


def _account_for_the_rest(sheet: Sheet) -> None:
    """Notes or refuses each Dopamine binding that the translation did not read."""
    for setting in sheet.unused():
        match SIGNATURES[setting.selector][setting.parameter]:
            case Only(value, feature):
                if setting.value != value:
                    cause = f"this asks for {feature}, which ginrl lacks."
                    sheet.refuse(setting, cause, f"remove the line, or bind {spell(value)}.")
            case Inert(reason):
                sheet.note_no_effect(setting, reason)
            case _:
                sheet.note_no_effect(setting, _why_unused(sheet, setting))


def _why_unused(sheet: Sheet, setting: Setting) -> str:
    if setting.scope:
        return f"nothing runs in the scope {setting.scope}"
    owner = sheet.agent_owner(setting.parameter) if setting.selector in AGENTS else None
    if sheet.agent and owner and owner != setting.selector:
        return f"as in Dopamine, {sheet.agent.lineage[0]} takes {owner}.{setting.parameter}"
    if setting.selector in sheet.consulted:
        return "this run's parts have no use for it"
    return f"this run uses no {setting.selector}"


def _in_order(settings: list[Setting]) -> list[Setting]:
    """Sorts so that the later binding wins. Drops the defaults of parts that were replaced."""
    settings = sorted(settings, key=lambda setting: setting.position)
    final = {setting.name: setting.value for setting in settings}
    parts = {
        owner.selector.rpartition(".")[2]
        for value in final.values()
        if isinstance(value, Reference)
        for entry in registry.matching(value.selector)
        for owner in entry.lineage  # A subclass takes its parents' bindings.
    }
    return [s for s in settings if s.is_bound or s.selector in (*parts, "Runner")]

"""The named sets of Atari games."""

import re

# Aitchison et al. (2023) chose these to predict the median score over all 57.
ATARI_5 = ["BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert"]

# Kaiser et al. (2020).
ATARI_100K = [
    *["Alien", "Amidar", "Assault", "Asterix", "BankHeist", "BattleZone", "Boxing", "Breakout"],
    *["ChopperCommand", "CrazyClimber", "DemonAttack", "Freeway", "Frostbite", "Gopher", "Hero"],
    *["Jamesbond", "Kangaroo", "Krull", "KungFuMaster", "MsPacman", "Pong", "PrivateEye", "Qbert"],
    *["RoadRunner", "Seaquest", "UpNDown"],
]

_THE_REST = [
    *["Asteroids", "Atlantis", "BeamRider", "Berzerk", "Bowling", "Centipede", "Defender"],
    *["Enduro", "FishingDerby", "Gravitar", "IceHockey", "MontezumaRevenge", "Pitfall"],
    *["Riverraid", "Robotank", "Skiing", "Solaris", "SpaceInvaders", "StarGunner", "Surround"],
    *["Tennis", "TimePilot", "Tutankham", "Venture", "VideoPinball", "WizardOfWor"],
    *["YarsRevenge", "Zaxxon"],
]

GAME_SETS = {
    "atari_57": sorted({*ATARI_5, *ATARI_100K, *_THE_REST}),
    "atari_100k": ATARI_100K,
    "atari_5": ATARI_5,
}


def game_set(spelling: str) -> list[str] | None:
    """Returns the set that "atari_57", "Atari-57" or the like names."""
    return GAME_SETS.get(re.sub(r"atari[\W_]*", "atari_", spelling.strip().lower()))

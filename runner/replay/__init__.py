"""A circular replay store on disk, its samplers and its batches. It needs neither JAX nor gin."""

from ginrl.replay.episodes import Episodes
from ginrl.replay.samplers import PrioritizedDraws, UniformDraws
from ginrl.replay.sequences import SequenceReader, Sequences
from ginrl.replay.store import ReplayStore
from ginrl.replay.transitions import TransitionReader, Transitions

__all__ = [
    "Episodes",
    "PrioritizedDraws",
    "ReplayStore",
    "SequenceReader",
    "Sequences",
    "TransitionReader",
    "Transitions",
    "UniformDraws",
]

"""Sweeps: many runs from one command, on this machine or on a cluster."""

from ginrl.study.api import sweep

__all__ = ["sweep"]

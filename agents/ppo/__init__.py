"""Proximal Policy Optimization."""

from ginrl.agents.ppo.agent import PPO

__all__ = ["PPO"]

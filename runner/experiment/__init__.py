"""Running an experiment: the agent protocol, the loop, the forecast and checkpoints."""

"""A method in two stages: try random linear policies, then refine the best one."""

import numpy as np

import ginrl


def score(player, job):
    """Runs in a worker process."""
    matrix, seed = job
    player.restart(np.random.default_rng(seed))
    while not (episode := player.step((player.observation.ravel() @ matrix).argmax()).episode):
        pass
    return episode


@ginrl.configurable
class GuessAndRefine(ginrl.StagedAgent):
    action_kinds = ("discrete",)

    guesses: int = 60
    refinements: int = 40
    step_size: float = 0.1

    def start(self, rng, replay_dir):
        blank = np.zeros((self.task.blank_observations().size, self.task.num_actions))
        return {
            name: {"seed": int(rng.integers(2**31)), "matrix": blank, "score": -np.inf}
            for name in ("guess", "refine")
        }

    def stages(self):
        shared = {"unit": "policies", "iteration_steps": 20}
        refine = {"steps": self.refinements, "settings": self.step_size, "evaluated": True}
        return [
            ginrl.Stage(name="guess", work=self.guess, steps=self.guesses, **shared),
            ginrl.Stage(name="refine", work=self.refine, **refine, **shared),
        ]

    def guess(self, state, workshop):
        return self.search(state["guess"], 0, 1, range(workshop.done, self.guesses), workshop)

    def refine(self, state, workshop):
        centre, numbers = state["guess"]["matrix"], range(workshop.done, self.refinements)
        return self.search(state["refine"], centre, self.step_size, numbers, workshop)

    def search(self, best, centre, spread, numbers, workshop):
        """A candidate follows from its number, so workers may run ahead of what is saved."""
        seeds = [[best["seed"], number] for number in numbers]
        draws = (np.random.default_rng(seed).normal(size=best["matrix"].shape) for seed in seeds)
        jobs = [(centre + spread * draw, seed) for draw, seed in zip(draws, seeds, strict=True)]
        for (matrix, _), episode in zip(jobs, workshop.play(score, jobs), strict=True):
            if episode.score > best["score"]:
                best.update(matrix=matrix, score=episode.score)
            yield ginrl.Advance({"best_return": best["score"]}, [episode])

    def weights(self, state):
        return {"matrix": state["refine"]["matrix"]}

    def policy(self, weights, observation, rng):
        return (observation.reshape(len(observation), -1) @ weights["matrix"]).argmax(axis=1)

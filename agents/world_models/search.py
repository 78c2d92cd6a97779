"""CMA-ES from the `cma` package, in a form that can be saved without pickle."""

import functools
import warnings
from typing import Any

import numpy as np

_PARTS = ("sm", "adapt_sigma", "sigma_vec", "fit")  # Of a strategy, that hold what it has learned.


class Search:
    """Maximises. A generation's candidates follow from the seed, so they can be asked for again."""

    def __init__(self, size: int, deviation: float, population: int, seed: int) -> None:
        self._settings = size, deviation, population
        self._seed = seed
        self._saved: dict[str, dict[str, Any]] = {}
        self._ranks: list[float] = []  # The weight of each, which `cma` adjusts as it goes.
        self.generation = 0

    @property
    def mean(self) -> np.ndarray:
        return np.array(self._strategy.mean, np.float32)

    @property
    def deviation(self) -> float:
        return float(self._strategy.sigma)

    def ask(self) -> np.ndarray:
        strategy = self._strategy
        self._rng = np.random.default_rng([self._seed, self.generation])
        self._candidates = strategy.ask()
        return np.array(self._candidates, np.float32)

    def tell(self, fitness: np.ndarray) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="cma")  # Of flat fitness, which is common.
            self._strategy.tell(self._candidates, (-fitness).tolist())
        self.generation += 1

    def state_dict(self) -> dict[str, Any]:
        if "_strategy" in vars(self):
            self._saved = {
                name: {key: value for key, value in vars(part).items() if _is_numeric(value)}
                for name, part in _parts(self._strategy).items()
            }
            self._ranks = list(self._strategy.sp.weights)
        saved = {"strategy": self._saved, "ranks": self._ranks}
        return {"seed": self._seed, "generation": self.generation, **saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._seed, self.generation = state["seed"], state["generation"]
        self._saved, self._ranks = state["strategy"], state["ranks"]
        vars(self).pop("_strategy", None)

    @functools.cached_property
    def _strategy(self) -> Any:
        import cma  # It takes a second, which only this stage should pay.

        size, deviation, population = self._settings
        options = {
            "popsize": population,
            "randn": lambda *shape: self._rng.normal(size=shape),
            "seed": np.nan,  # Leaves NumPy's global generator alone.
            # Other choices for these two keep candidates from one generation for the next.
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "CMA_mirrors": 0,
            "verbose": -9,
        }
        strategy = cma.CMAEvolutionStrategy(np.zeros(size), deviation, options)
        self._rng = np.random.default_rng(0)
        strategy.ask()  # It finishes setting itself up only then.
        for name, values in self._saved.items():
            vars(_parts(strategy)[name]).update(values)
        strategy.sp.weights[: len(self._ranks)] = self._ranks
        return strategy


def _parts(strategy: Any) -> dict[str, Any]:
    return {"strategy": strategy} | {name: getattr(strategy, name) for name in _PARTS}


def _is_numeric(value: Any) -> bool:
    if type(value) is np.ndarray:
        return not value.dtype.hasobject
    if type(value) is list:
        return all(map(_is_numeric, value))
    return isinstance(value, bool | int | float | np.number)

"""Training one refinement network.

Examples are drawn more often the more they fooled it when they were last seen, and are mined afresh now and then.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from classifiers.solvers.networks.backpropagation import Learner, LossGradient, one_cycle
from classifiers.solvers.networks.layers import MOST_IMAGES
from classifiers.solvers.networks.network import Network
from facedetect.detection.model import CascadeModel
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.networks.refiner import SCORE, Refiner
from facedetect.errors import InputError
from facedetect.training.data.dataset import Dataset
from facedetect.training.recipe import NetworkRecipe, Recipe
from facedetect.training.soft_cascade.calibration import fit_log_odds

from .network_examples import NetworkExamples
from .network_loss import loss_gradient
from .network_mining import LABELLED, NEGATIVE, candidates_for_next, mine_examples, networks_of

_DECAY = 0.1
_STEPS_A_DRAW, _DRAWS_A_ROUND = 32, 32
# For each kind of example: its share of those drawn, and what is added to the hardness of each.
_SHARES, _EASIEST = (0.44, 0.3, 0.26), np.array([0.04, 0.2, 0.2])
_HARDEST = 0.5  # bounds how often an example comes, because the very hardest are often wrongly labelled
_LEAST_EXAMPLES = 20
_NEAR_ENOUGH = 0.4  # overlap, since a later network may still mend the box
_LEAST_MINED = -7.0  # the log-odds from which the next network learns from a candidate, whatever the `least_chance`

State = Mapping[str, np.ndarray]


class TooFewMistakesError(InputError):
    """There is nothing for a network to learn."""


def learn(
    model: CascadeModel,
    data: Dataset,
    recipe: Recipe,
    index: int,
    saved: State,
    previous: Network | None,
    scratch: Path | None,
    threads: int | None,
) -> Iterator[tuple[float, State, Network]]:
    """Train network `index` on the candidates of `model`, from a `saved` state if that is not empty.

    After each round this yields the share that is done, the state, and the network so far.
    """
    settings = recipe.networks[index]
    n_groups = 2 if settings.patches < 2_000_000 else 4 if settings.patches < 10_000_000 else 6
    n_draws = math.ceil(settings.patches / (n_groups * MOST_IMAGES * _STEPS_A_DRAW))
    learner, first = Learner(settings.architecture(), np.random.default_rng([recipe.seed, index, 3])), 0
    if saved:
        learner.restore(saved)
        first = int(saved["n_drawn"])

    for mining, numbers in enumerate(np.array_split(np.arange(n_draws), min(settings.minings, n_draws))):
        if numbers[-1] < first:
            continue
        mined = mine_examples(model, data, recipe, index, mining, scratch, threads)
        if not (mined.kinds == LABELLED).any():
            raise InputError(f"network {index + 1} has no objects to learn from; with marks_only they need landmarks")
        if index == 0 and (mined.kinds == NEGATIVE).sum() < _LEAST_EXAMPLES:
            raise TooFewMistakesError("the cascade makes too few mistakes to train a network on; add backgrounds")
        examples, hardness = NetworkExamples(mined, settings, recipe), np.full(len(mined.kinds), _HARDEST)
        if numbers[0] < first and len(saved.get("hardness", ())) == len(hardness):  # another version mined others
            hardness[:] = saved["hardness"]
        if previous and settings.fine_tunes and mining == 0 and not saved:
            rng = np.random.default_rng([recipe.seed, index, 7])
            some = examples.draw(examples.plan(rng.choice(len(hardness), MOST_IMAGES), rng), rng)
            learner.start_from(previous, some)
        for number in numbers[numbers >= first].tolist():
            steps = (number + (step + 0.5) / _STEPS_A_DRAW for step in range(_STEPS_A_DRAW))
            rates = [settings.learning_rate * one_cycle(step / n_draws) for step in steps]
            rng = np.random.default_rng([recipe.seed, index, 5, number])
            _learn_one_draw(learner, examples, settings, hardness, rates, n_groups, rng, threads)
            if (number + 1) % _DRAWS_A_ROUND == 0 or number + 1 == n_draws:
                state = learner.state() | {"hardness": hardness, "n_drawn": np.array(number + 1)}
                yield (number + 1) / n_draws, state, _as_saved(learner.network())
        del examples, mined  # before more are mined


def calibrated(
    model: CascadeModel,
    network: Network,
    settings: NetworkRecipe,
    recipe: Recipe,
    held_out: Dataset,
    threads: int | None,
) -> Iterator[Refiner]:
    """The network's runs after those of `model`: one, or two if `twice`. Its scores are weighed on `held_out` data."""
    for again in [False, True][: 1 + settings.twice]:
        flags = {"mirrored": again and recipe.mirror, "marks_only": settings.marks_only, "looks_again": again}
        refiner = Refiner(settings.windows(recipe), network, threshold=_LEAST_MINED, **flags)
        if not settings.marks_only:
            measure = functools.partial(_clues, model, refiner)
            (trust, weight), bias = fit_log_odds(measure, model, _NEAR_ENOUGH, held_out, threads)
            refiner = dataclasses.replace(refiner, trust=max(trust, 0.0), weight=max(weight, 0.05), bias=bias)
        yield refiner
        chain = networks_of(model)
        model = dataclasses.replace(model, second_look=dataclasses.replace(chain, refiners=(*chain.refiners, refiner)))


def _clues(model: CascadeModel, refiner: Refiner, pyramid: Pyramid, *sizes: float) -> tuple[np.ndarray, np.ndarray]:
    found = candidates_for_next(model, pyramid, *sizes)
    answers = refiner.run(pyramid, found)
    best_first = answers.ranking()
    return answers.boxes[best_first], np.column_stack([np.log(found.evidence), answers.evidence])[best_first]


def _learn_one_draw(
    learner: Learner,
    examples: NetworkExamples,
    settings: NetworkRecipe,
    hardness: np.ndarray,
    rates: list[float],
    n_groups: int,
    rng: np.random.Generator,
    threads: int | None,
) -> None:
    """Choose the examples for a step at each of the `rates`, take those steps, and update each one's `hardness`."""
    chances = (hardness + _EASIEST[examples.kinds]) * examples.frequency
    chances *= (_SHARES / (np.bincount(examples.kinds, chances, len(_SHARES)) + 1e-30))[examples.kinds]
    draws = examples.plan(rng.choice(len(chances), len(rates) * n_groups * MOST_IMAGES, p=chances / chances.sum()), rng)
    mistakes = np.empty(len(draws.indices))

    def group(first: int, chance: np.random.Generator) -> tuple[list[np.ndarray], LossGradient]:
        rows = slice(first, first + MOST_IMAGES)

        def gradient_of(outputs: np.ndarray) -> np.ndarray:
            gradient = loss_gradient(draws.take(rows), settings, outputs)
            mistakes[rows] = abs(gradient[:, SCORE])
            return gradient

        return examples.draw(draws.take(rows), chance), gradient_of

    for rate, firsts in zip(
        rates, np.arange(0, len(mistakes), MOST_IMAGES).reshape(-1, n_groups).tolist(), strict=True
    ):
        groups = [functools.partial(group, *job) for job in zip(firsts, rng.spawn(n_groups), strict=True)]
        learner.step(groups, rate, _DECAY, threads)
    hardness[draws.indices] = (hardness[draws.indices] + mistakes).clip(0, 2 * _HARDEST) / 2


def _as_saved(network: Network) -> Network:
    """Rounded as in a model file, so that what is calibrated is what is shipped."""
    parts = network.weights, network.biases
    return Network(network.architecture, *(tuple(a.astype(np.float16).astype(np.float32) for a in p) for p in parts))

"""Training the steps of the second look, each on examples that the steps before it have moved."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.detection.cascade import STAGE_SIZE, Stages, Window
from facedetect.detection.model import CascadeModel
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.pose import Poses
from facedetect.detection.second_look.stumps.alignment import Step
from facedetect.detection.second_look.stumps.regression import Regressor
from facedetect.detection.second_look.warp import ANGLE, CENTRE_X, CENTRE_Y, ZOOM_X, ZOOM_Y
from facedetect.errors import InputError
from facedetect.training.data.dataset import Photo
from facedetect.training.recipe import Recipe, StepRecipe
from facedetect.training.sampling.appearance import shade_some
from facedetect.training.sampling.mining import away_from, scan_jobs, vary
from facedetect.training.soft_cascade.gentle_booster import Booster

from .examples import Examples
from .regressor_fitting import fit_regressor
from .targets import Targets

_MINING_PASSES = 3  # times the recipe's: this pool is mined once, and serves every round of every step
_MOST_A_SCAN = 100
_LEAST_EXAMPLES = 20
_JITTER = 0.015
_SHRINKAGE = 0.3
_FIRST_ROUND, _LONGEST_ROUND = 256, 1024
_STAGES_A_SHORTLIST = 4
_HARD_SHARE = 0.3
_HOPELESS_SHARE = 0.03


def train_steps(
    proposer: CascadeModel,
    targets: Targets,
    photos: Sequence[Photo],
    recipe: Recipe,
    done: Sequence[Step],
    threads: int | None,
) -> Iterator[Step]:
    """Each of the recipe's steps after those that are `done`. The negatives are the false alarms of `proposer`."""
    if len(done) == len(recipe.steps):
        return
    rng = np.random.default_rng([recipe.seed, 0, 1])
    objects = targets.candidates(2 * recipe.samples, rng)
    negatives = _false_alarms(proposer, photos, _MINING_PASSES * recipe.mining_passes, rng, threads)
    for index, settings in enumerate(recipe.steps):
        fitting, moving = np.random.default_rng([recipe.seed, index, 2]).spawn(2)
        is_last = index == len(recipe.steps) - 1
        if index < len(done):
            step = done[index]
        else:
            window, regressor = _window(settings, proposer.cascade.window, recipe.colour), Regressor.empty()
            if settings.regression_stumps:
                some = objects.sample(recipe.samples, fitting)
                patches = some.draw(window, fitting, threads)
                wanted = targets.shapes(some) if is_last else targets.moves(some)
                regressor = fit_regressor(patches, wanted, window, settings.regression_stumps, fitting, threads)
            stages = _boost(objects, _still_wrong(negatives, photos), window, settings.stumps, recipe, fitting, threads)
            step = Step(window, stages, settings.weight, regressor)
            if settings.filter_miss_rate:
                least_sum = np.quantile(objects.run(step, None, threads)[0], settings.filter_miss_rate)
                step = dataclasses.replace(step, least_sum=float(least_sum))
            yield step
        if len(step.regressor) and not is_last:
            mover = dataclasses.replace(step, stages=Stages.empty())
            objects = objects.moved(objects.run(mover, moving, threads)[1])
            negatives = negatives.moved(negatives.run(mover, None, threads)[1])


def _window(settings: StepRecipe, scan_window: Window, colour: bool) -> Window:
    zoom = settings.object_size / scan_window.object_size
    sides = zoom * scan_window.object_width, zoom * scan_window.object_height
    return Window(*settings.window, *sides, colour=colour, linear=scan_window.linear)


def _boost(
    positives: Examples,
    negatives: Examples,
    window: Window,
    n_stumps: int,
    recipe: Recipe,
    rng: np.random.Generator,
    threads: int | None,
) -> Stages:
    """Each round draws fresh patches, and the pool of negatives narrows to the hardest.

    The early rounds each give up the worst positives. No scan finds those, and fitting them lets clutter in.
    """

    def draw(examples: Examples) -> np.ndarray:
        jitter = np.vstack([_JITTER * rng.standard_normal((4, len(examples))), np.ones(len(examples))])
        patches = examples.moved(jitter).draw(window, rng, threads)
        if recipe.even_looks:  # negatives too, or the shading itself would be learnt
            shade_some(patches, window, rng)
        return patches

    stages, count = Stages.empty(), recipe.samples
    while len(stages) < n_stumps:
        chosen = negatives.sample(count, rng)
        if len(stages):
            so_far = Step(window, stages, 1.0, Regressor.empty())
            if len(stages) <= _LONGEST_ROUND:
                worst_first = np.argsort(positives.run(so_far, None, threads)[0], kind="stable")
                positives = positives.take(worst_first[int(_HOPELESS_SHARE * len(positives)) :])
            hardest = np.argsort(-negatives.run(so_far, None, threads)[0], kind="stable")
            chosen = negatives.take(np.resize(hardest[:count], count))
            negatives = negatives.take(hardest[: max(3 * count, round(_HARD_SHARE * len(hardest)))])
        end = min(len(stages) + min(max(len(stages), _FIRST_ROUND), _LONGEST_ROUND), n_stumps)
        booster = Booster(draw(positives.sample(count, rng)), draw(chosen), stages, window, recipe, rng, threads)
        booster.shrinkage = _SHRINKAGE
        while len(stages) < end:
            n_stages = min(_STAGES_A_SHORTLIST if len(stages) >= _FIRST_ROUND else 2, (end - len(stages)) // STAGE_SIZE)
            stages += booster.grow([None] * n_stages, climbs=1, thorough=False)
        del booster  # before the next is made
    return stages


def _false_alarms(
    proposer: CascadeModel, photos: Sequence[Photo], passes: float, rng: np.random.Generator, threads: int | None
) -> Examples:
    """The candidates in distorted photos, each as a pose in the photo itself."""
    window = proposer.cascade.window

    def find(job: tuple[int, int]) -> Poses:
        planes, boxes, distortion = vary(photos[job[0]], window, np.random.default_rng(job[1]))
        wrong = proposer.evidence(Pyramid(planes), window.object_size, np.inf, threads=1).best_first()
        wrong = wrong.take(np.flatnonzero(away_from(wrong.boxes, boxes))[:_MOST_A_SCAN])
        found, zoom = Poses.of_boxes(wrong.boxes, wrong.details[:, 0]), distortion[[ZOOM_X, ZOOM_Y]]

        def undo(vectors: np.ndarray) -> np.ndarray:
            turned = vectors * np.exp(-1j * distortion[ANGLE])
            return turned.real / zoom[0] + 1j * turned.imag / zoom[1]

        centre = undo(found.centre - complex(*planes.size) / 2) + complex(*distortion[[CENTRE_X, CENTRE_Y]])
        return Poses(centre, undo(found.axis) * np.sign(zoom[0]), found.side * np.sign(zoom[0]))

    jobs = sorted(scan_jobs(photos, passes, rng))
    found = thread_map(find, jobs, threads)
    indices = np.repeat([index for index, _ in jobs], [len(poses.side) for poses in found])
    return Examples(photos, indices, Poses(*map(np.concatenate, zip(*found, strict=True))))


def _still_wrong(negatives: Examples, photos: Sequence[Photo]) -> Examples:
    """Less those that the regressors have moved on to an object."""
    boxes, edges = negatives.poses.squares(), np.searchsorted(negatives.indices, np.arange(len(photos) + 1))
    parts = zip(photos, itertools.pairwise(edges), strict=True)
    wrong = np.flatnonzero(np.concatenate([away_from(boxes[a:b], photo.boxes) for photo, (a, b) in parts]))
    if len(wrong) < _LEAST_EXAMPLES:
        raise InputError(
            "the cascade makes too few mistakes to train steps on; add backgrounds, or leave the steps out"
        )
    return negatives.take(wrong)

"""The cascade trainer: rounds of mining the negatives that the cascade still accepts, then boosting against them.

The trunk is grown first, on every view together. The branches then grow side by side, so that one scan mines for all.
"""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facedetect.detection.cascade import STAGE_SIZE, Cascade, Stages
from facedetect.errors import InputError
from facedetect.models.cascade_model import CascadeModel

from .booster import Booster
from .calibration import calibrate
from .checkpoint import Checkpoint
from .dataset import Dataset
from .mining import mine_negatives
from .positives import draw_positives
from .recipe import Recipe, View
from .samples import Samples

HELD_OUT = 0.06
"""The share of the photos that is kept from boosting, to calibrate the scores."""
_LEAST_NEGATIVES = 50  # with fewer left to find, a branch is finished
_LONGEST_ROUND = 256
_EARLY = 128  # nearly all the scan's time goes on the stumps before this one, so they get a longer search


class Progress(NamedTuple):
    """The state after a round."""

    n_stumps: int  # that a window meets on its way through the trunk and one branch
    n_wanted: int
    n_negatives: int  # mined in this round
    n_photos: int  # scanned to find them


def train(
    dataset: Dataset,
    recipe: Recipe,
    checkpoint: Path | None = None,
    threads: int | None = None,
    report: Callable[[Progress], None] = lambda progress: None,
) -> CascadeModel:
    """Train a detector. If the `checkpoint` file exists, carry on from it; the result is that of an unbroken run."""
    window = dataset.window(recipe.object_size)
    training, held_out = dataset.split(HELD_OUT, recipe.seed)
    if not (training.positives and training.photos and held_out.positives and held_out.photos):
        raise InputError("too few photos: positives and backgrounds each need several, as some are held out")
    run = hashlib.sha256(f"{dataset.fingerprint()} {recipe}".encode()).hexdigest()
    state = Checkpoint.load(checkpoint, run) if checkpoint and checkpoint.exists() else Checkpoint.start(window)
    total = recipe.trunk_stumps + recipe.stumps
    while (depth := _depth(state.cascade)) < total:
        in_trunk = depth < recipe.trunk_stumps
        if not in_trunk and len(state.negatives) < len(recipe.views):
            branches = (Stages.empty(),) * len(recipe.views)
            state = Checkpoint(Cascade(window, state.cascade.trunk, branches), state.negatives * len(branches))
        state, progress = _round(state, training, recipe, threads)
        if progress.n_stumps == depth:  # no branch found enough mistakes to learn from
            break
        if checkpoint:
            state.save(checkpoint, run)
        report(progress)
    if not _depth(state.cascade):
        raise InputError("the backgrounds hold too few windows to learn from")
    branched = len(state.cascade.branches) == len(recipe.views)  # not if the trunk alone made no more mistakes
    return calibrate(state.cascade, recipe.views if branched else (View(),), held_out, threads)


def _depth(cascade: Cascade) -> int:
    return len(cascade.trunk) + max(map(len, cascade.branches))


def _round(state: Checkpoint, data: Dataset, recipe: Recipe, threads: int | None) -> tuple[Checkpoint, Progress]:
    cascade, depth = state.cascade, _depth(state.cascade)
    in_trunk = depth < recipe.trunk_stumps
    rng = np.random.default_rng([recipe.seed, depth])
    miss_rates = _miss_rates(recipe)[depth // STAGE_SIZE : _round_end(depth, recipe) // STAGE_SIZE]
    growing = [len(cascade.trunk) + len(branch) == depth for branch in cascade.branches]
    kept = [patches[: recipe.samples // 2] for patches in state.negatives]
    wanted = [(recipe.samples - len(patches)) * grows for patches, grows in zip(kept, growing, strict=True)]
    mined, n_photos = mine_negatives(cascade, data.photos, wanted, recipe.mining_passes, rng, threads)

    grown, negatives = [], []
    for index, branch in enumerate(cascade.branches):
        stages, patches = Stages.empty(), np.concatenate([kept[index], mined[index]])
        if growing[index] and len(patches) >= _LEAST_NEGATIVES:
            views = recipe.views if in_trunk else recipe.views[index : index + 1]
            booster = _booster(cascade, cascade.trunk + branch, patches, data, views, recipe, rng, threads)
            step, climbs = (1, 3) if depth < _EARLY else (2, 1)
            for start in range(0, len(miss_rates), step):
                stages += booster.grow(miss_rates[start : start + step], climbs)
            patches = booster.surviving_negatives()
        grown.append(branch + stages)
        negatives.append(patches)
    if in_trunk:
        cascade = Cascade(cascade.window, cascade.trunk + grown[0], cascade.branches)
    else:
        cascade = Cascade(cascade.window, cascade.trunk, tuple(grown))
    progress = Progress(_depth(cascade), recipe.trunk_stumps + recipe.stumps, sum(map(len, mined)), n_photos)
    return Checkpoint(cascade, negatives), progress


def _booster(
    cascade: Cascade,
    earlier: Stages,
    negatives: np.ndarray,
    data: Dataset,
    views: Sequence[View],
    recipe: Recipe,
    rng: np.random.Generator,
    threads: int | None,
) -> Booster:
    positives = draw_positives(data.positives, views, recipe.mirror, cascade.window, recipe.samples, rng, threads)
    positives = positives[Samples(positives, cascade.window, threads).run(earlier)[1]]
    if not len(positives):
        raise InputError(f"the trunk rejects every positive of view {views[0].name!r}; raise its share")
    return Booster(positives, negatives, earlier, cascade.window, recipe, rng, threads)


def _round_end(depth: int, recipe: Recipe) -> int:
    """Rounds grow longer with the cascade, since each stump then changes it less."""
    start, stop = (0, recipe.trunk_stumps)
    if depth >= stop:
        start, stop = stop, stop + recipe.stumps
    length = min(max(8, start // 4, (depth - start) // 24 * 8), _LONGEST_ROUND)
    return min(depth + length // STAGE_SIZE * STAGE_SIZE, stop)


def _miss_rates(recipe: Recipe) -> np.ndarray:
    """The share of positives that each stage may lose. A part's first stages get most, since they save most time."""
    trunk, branch = (1 / (np.arange(0, count, STAGE_SIZE) + 24) for count in (recipe.trunk_stumps, recipe.stumps))
    return np.concatenate([recipe.trunk_miss_rate * trunk / trunk.sum(), recipe.miss_rate * branch / branch.sum()])

"""The cascade trainer: rounds of mining the negatives that the cascade still accepts, then boosting against them."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.detection.cascade import STAGE_SIZE
from facedetect.detection.model import CascadeModel
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.patches import patch_shape
from facedetect.errors import InputError

from .checkpoint import Checkpoint, run_name
from .data.dataset import Dataset, Photo, planes_of, shrunk
from .recipe import Recipe, StepRecipe
from .sampling.appearance import favour_dark
from .sampling.mining import mine_negatives, most_scans
from .scheme import Scheme
from .second_look.network_training import TooFewMistakesError, learn, with_network
from .second_look.steps import train_steps
from .second_look.targets import LEAST_MARKED, Targets
from .soft_cascade.calibration import PIXELS_PER_OBJECT, fit_scores, merit
from .soft_cascade.soft_scheme import SoftScheme
from .viola_jones.classic_scheme import ClassicScheme

_LEAST_NEGATIVES = 50  # with fewer left to find, a branch is finished
_PROPOSER_SHARE = 0.1
_LEAST_PROPOSALS, _COUNTED_PHOTOS = 20, 200  # that a network wants in a photo, and in how many they are counted
_SCAN_GROWTH = 1.6  # roughly how many times as many photos a round must scan as the one before


class Progress(NamedTuple):
    """The state after a round. Depths are in stumps, or in stages for a classic cascade."""

    depth: int
    full_depth: int
    n_negatives: int  # mined in this round
    n_photos: int  # scanned to find them
    seconds_left: float
    counting: str = ""  # once the cascade is finished, what the depths count instead


def scheme_for(dataset: Dataset, recipe: Recipe, threads: int | None) -> Scheme:
    return ClassicScheme(dataset, recipe, threads) if recipe.classic else SoftScheme(dataset, recipe, threads)


def train(
    dataset: Dataset,
    recipe: Recipe,
    checkpoint: Path | None = None,
    threads: int | None = None,
    report: Callable[[Progress], object] = lambda progress: None,
) -> Any:
    """Train a detector: a `CascadeModel`, or for a classic recipe an `XmlModel`.

    If the `checkpoint` file exists, carry on from it; the result is that of an unbroken run.
    """
    scheme = scheme_for(dataset, recipe, threads)
    training, held_out = dataset.split(recipe.held_out, recipe.seed)
    if not (training.positives and training.photos and held_out.positives and held_out.photos):
        raise InputError("too few photos: positives and backgrounds each need several, as some are held out")
    if recipe.even_looks:
        training = Dataset(favour_dark(training.positives), training.photos)
    targets = Targets(training.positives) if recipe.steps else None  # now, so that unfit data is refused at once
    run = run_name(dataset, recipe) if checkpoint else ""
    for_scan = Dataset(shrunk(training.positives, recipe.cropping._replace(size=recipe.object_size)), training.photos)
    state = Checkpoint(scheme.empty(), [np.empty((0, *patch_shape(scheme.window)), np.uint8)])
    if checkpoint and checkpoint.exists():
        state = Checkpoint.load(checkpoint, run)

    def save(state: Checkpoint) -> None:
        if checkpoint:
            state.save(checkpoint, run)

    while (depth := scheme.depth(state.cascade)) < scheme.full_depth and not (
        state.steps or state.looks or state.learning
    ):
        state, progress = _round(scheme, state, for_scan, recipe, threads)
        if progress.depth == depth:  # no branch found enough mistakes to learn from
            break
        save(state)
        report(progress)
    if not scheme.depth(state.cascade):
        raise InputError("the backgrounds hold too few windows to learn from")
    del for_scan
    model = scheme.finish(state.cascade, held_out)
    if recipe.networks:
        return _add_networks(scheme, model, state, (training, held_out), recipe, checkpoint, save, threads, report)
    if not targets:
        return model

    start, n_resumed = time.monotonic(), len(state.steps)
    proposer = _short_model(dataset, state.cascade, held_out, recipe, threads)
    for step in train_steps(proposer, targets, training.photos, recipe, state.steps, threads):
        save(state := dataclasses.replace(state, steps=(*state.steps, step)))
        pace = (time.monotonic() - start) / max(_n_stumps(recipe.steps[n_resumed : len(state.steps)]), 1)
        seconds_left = pace * _n_stumps(recipe.steps[len(state.steps) :])
        report(Progress(len(state.steps), len(recipe.steps), 0, 0, seconds_left, "steps of the second look"))
    return fit_scores(dataclasses.replace(model, steps=state.steps, has_landmarks=True), held_out, threads)


def _add_networks(
    scheme: Scheme,
    alone: CascadeModel,
    state: Checkpoint,
    sides: tuple[Dataset, Dataset],
    recipe: Recipe,
    checkpoint: Path | None,
    save: Callable[[Checkpoint], None],
    threads: int | None,
    report: Callable[[Progress], object],
) -> CascadeModel:
    """The model with the recipe's networks; or if they are on trial and do not help, the cascade `alone`."""
    (training, held_out), scratch = sides, checkpoint.parent if checkpoint else None
    marked = sum(bool(positive.landmarks) for positive in training.positives) >= LEAST_MARKED
    model = _generous_model(scheme, state.cascade, alone, held_out, threads)
    model = dataclasses.replace(model, looks=state.looks, has_landmarks=marked)
    for index in range(sum(not look.again for look in state.looks), len(recipe.networks)):
        settings, clock = recipe.networks[index], [(time.monotonic(), 0.0)]
        try:
            for done, learning, network in learn(model, training, recipe, index, state.learning, scratch, threads):
                if done == 1:
                    model = with_network(model, network, settings, recipe, held_out, threads)
                save(state := dataclasses.replace(state, looks=model.looks, learning=learning if done < 1 else {}))
                clock.append((time.monotonic(), done))
                (began, before), (now, _) = clock[min(1, len(clock) - 2)], clock[-1]
                seconds_left = (now - began) / (done - before) * (1 - done)
                what = f"patches for network {index + 1} of {len(recipe.networks)}"
                report(Progress(round(done * settings.patches), settings.patches, 0, 0, seconds_left, what))
        except TooFewMistakesError:
            if recipe.networks_on_trial:
                return alone
            raise
    model = fit_scores(model, held_out, threads)
    if recipe.networks_on_trial and merit(model, held_out, threads) <= merit(alone, held_out, threads):
        return alone
    return model


def _generous_model(scheme: Scheme, cascade: Any, model: Any, held_out: Dataset, threads: int | None) -> CascadeModel:
    """The model, cut short until it proposes enough: a network can drop a candidate, but cannot add one."""
    photos, depth = held_out.photos[:: len(held_out.photos) // _COUNTED_PHOTOS + 1], scheme.depth(cascade)
    wanted = _LEAST_PROPOSALS * sum(math.prod(photo[0].shape) for photo in photos) / PIXELS_PER_OBJECT

    def count(photo: Photo) -> int:
        return len(model.proposals(Pyramid(planes_of(photo)), model.usual_size, math.inf, threads=1).boxes)

    while depth > 2 * STAGE_SIZE and sum(thread_map(count, photos, threads)) < wanted:
        depth = int(0.7 * depth) // STAGE_SIZE * STAGE_SIZE
        model = scheme.finish(scheme.shortened(cascade, depth), held_out)
    return model


def _short_model(dataset: Dataset, cascade: Any, held_out: Dataset, recipe: Recipe, threads: int | None) -> Any:
    """What finds the negatives for the steps. The whole cascade has learnt nearly all of these photos' mistakes."""
    scheme = scheme_for(
        dataset, dataclasses.replace(recipe, pruning=0.0, levels_per_octave=Recipe.levels_per_octave), threads
    )
    depth = recipe.trunk_stumps + math.ceil(recipe.stumps * _PROPOSER_SHARE / STAGE_SIZE) * STAGE_SIZE
    return scheme.finish(scheme.shortened(cascade, depth), held_out)


def _n_stumps(steps: Sequence[StepRecipe]) -> int:
    return sum(step.stumps + step.regression_stumps for step in steps)


def _round(
    scheme: Scheme, state: Checkpoint, data: Dataset, recipe: Recipe, threads: int | None
) -> tuple[Checkpoint, Progress]:
    start, depth = time.monotonic(), scheme.depth(state.cascade)
    rng = np.random.default_rng([recipe.seed, depth])
    cascade, growing = scheme.open_branches(state.cascade)
    # New branches all start from the negatives that the trunk left.
    kept = [patches[: recipe.samples // 2] for patches in state.negatives] * (len(growing) // len(state.negatives))
    wanted = [(recipe.samples - len(patches)) * grows for patches, grows in zip(kept, growing, strict=True)]
    mined, n_photos = mine_negatives(cascade, data.photos, wanted, recipe.mining_passes, rng, threads)
    middle = time.monotonic()

    negatives = [np.concatenate(parts) for parts in zip(kept, mined, strict=True)]
    for branch, grows in enumerate(growing):
        if grows and len(negatives[branch]) >= _LEAST_NEGATIVES:
            cascade, negatives[branch] = scheme.grow(cascade, branch, data.positives, negatives[branch], rng)

    reached = scheme.depth(cascade)
    scans_left = _scans_left(scheme, reached, n_photos, most_scans(len(data.photos), recipe.mining_passes))
    seconds_left = (middle - start) / max(n_photos, 1) * scans_left
    work_left = scheme.full_depth - reached + _n_stumps(recipe.steps) / (2 * len(recipe.views))
    seconds_left += (time.monotonic() - middle) / max(reached - depth, 1) * work_left
    progress = Progress(reached, scheme.full_depth, sum(map(len, mined)), n_photos, seconds_left)
    return Checkpoint(cascade, negatives), progress


def _scans_left(scheme: Scheme, depth: int, n_scans: float, most: int) -> float:
    total = 0.0
    while depth < scheme.full_depth:
        depth, n_scans = scheme.round_end(depth), min(n_scans * _SCAN_GROWTH, most)
        total += n_scans
    return total

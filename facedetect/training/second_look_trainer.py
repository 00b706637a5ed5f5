"""Giving a finished cascade its second look: networks or steps, one after another, with checkpoints between."""

import dataclasses
import math
import time
from collections.abc import Sequence
from typing import Any

from classifiers.runtime.threads import thread_map
from facedetect.detection.cascade import STAGE_SIZE, Cascade
from facedetect.detection.model import CascadeModel
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.networks.chain import Networks
from facedetect.detection.second_look.stumps.alignment import Steps

from .checkpoint import Checkpoint
from .context import Context, Progress
from .data.dataset import Photo, planes_of
from .recipe import StepRecipe
from .scheme import Scheme
from .second_look.network_mining import candidates_for_next
from .second_look.network_training import TooFewMistakesError, calibrated, learn
from .second_look.steps import train_steps
from .second_look.targets import LEAST_MARKED, Targets
from .second_look.trial import passes
from .soft_cascade.calibration import PIXELS_PER_OBJECT, fit_scores

_PROPOSER_SHARE = 0.1
_LEAST_PROPOSALS, _COUNTED_PHOTOS = 20, 200  # that a network wants in a photo, and in how many they are counted

Soft = Scheme[Cascade, CascadeModel]


def add_networks(scheme: Soft, alone: CascadeModel, state: Checkpoint, context: Context) -> CascadeModel:
    """The model with the recipe's networks; or if they are on trial and do not help, the cascade `alone`."""
    recipe, held_out, threads = context.recipe, context.held_out, context.threads
    marked = sum(bool(positive.landmarks) for positive in context.training.positives) >= LEAST_MARKED
    model = _generous_model(scheme, state.cascade, alone, context)
    try:
        for index in range(len({refiner.network for refiner in state.refiners}), len(recipe.networks)):
            so_far = dataclasses.replace(model, second_look=Networks(state.refiners, marked))
            state = _add_network(so_far.thorough, index, state, context)  # which brings the weakest candidates
    except TooFewMistakesError:
        if recipe.networks_on_trial:
            return alone
        raise
    settings = dict(zip(dict.fromkeys(one.network for one in state.refiners), recipe.networks, strict=True))
    refiners = tuple(dataclasses.replace(one, threshold=settings[one.network].threshold) for one in state.refiners)
    model = dataclasses.replace(model, second_look=Networks(refiners, marked, recipe.sure, recipe.leniency))
    model = fit_scores(model, held_out, threads)
    return alone if recipe.networks_on_trial and not passes(model, alone, held_out, threads) else model


def add_steps(scheme: Soft, model: CascadeModel, targets: Targets, state: Checkpoint, context: Context) -> CascadeModel:
    """The model with the recipe's steps of stumps."""
    recipe, start, n_resumed = context.recipe, time.monotonic(), len(state.steps)
    # A short cascade finds the negatives, as the whole one has learnt nearly all of these photos' mistakes.
    depth = recipe.trunk_stumps + math.ceil(recipe.stumps * _PROPOSER_SHARE / STAGE_SIZE) * STAGE_SIZE
    proposer = _shortened(scheme, state.cascade, depth, context)
    for step in train_steps(proposer, targets, context.training.photos, recipe, state.steps, context.threads):
        state = dataclasses.replace(state, steps=(*state.steps, step))
        pace = (time.monotonic() - start) / max(n_stumps(recipe.steps[n_resumed : len(state.steps)]), 1)
        seconds_left = pace * n_stumps(recipe.steps[len(state.steps) :])
        progress = Progress(len(state.steps), len(recipe.steps), 0, 0, seconds_left, "steps of the second look")
        context.reached(state, progress)
    return fit_scores(dataclasses.replace(model, second_look=Steps(state.steps)), context.held_out, context.threads)


def n_stumps(steps: Sequence[StepRecipe]) -> int:
    return sum(step.stumps + step.regression_stumps for step in steps)


def _add_network(model: CascadeModel, index: int, state: Checkpoint, context: Context) -> Checkpoint:
    recipe, threads, scratch = context.recipe, context.threads, context.checkpoint and context.checkpoint.parent
    settings, what = recipe.networks[index], f"patches for network {index + 1} of {len(recipe.networks)}"
    start, first = time.monotonic(), 0.0
    before = state.learning, state.refiners[-1].network if state.refiners else None
    for done, learning, network in learn(model, context.training, recipe, index, *before, scratch, threads):
        seconds_left = (time.monotonic() - start) / (done - first) * (1 - done)
        if not first:  # the first round includes mining, and so says little of the pace
            start, first = time.monotonic(), done
        state = dataclasses.replace(state, learning=learning)
        if done == 1:
            refiners = calibrated(model, network, settings, recipe, context.held_out, threads)
            state = dataclasses.replace(state, refiners=(*state.refiners, *refiners), learning={})
        context.reached(state, Progress(round(done * settings.patches), settings.patches, 0, 0, seconds_left, what))
    return state


def _generous_model(scheme: Soft, cascade: Any, model: CascadeModel, context: Context) -> CascadeModel:
    """The model, cut short until it proposes enough: a network can drop a candidate, but cannot add one."""
    photos, depth = context.held_out.photos, scheme.depth(cascade)
    photos = photos[:: len(photos) // _COUNTED_PHOTOS + 1]
    wanted = _LEAST_PROPOSALS * sum(math.prod(photo[0].shape) for photo in photos) / PIXELS_PER_OBJECT

    def count(photo: Photo) -> int:
        proposer = dataclasses.replace(model, second_look=Networks())
        return len(candidates_for_next(proposer, Pyramid(planes_of(photo)), model.usual_size, math.inf).boxes)

    while depth > 2 * STAGE_SIZE and sum(thread_map(count, photos, context.threads)) < wanted:
        depth = int(0.7 * depth) // STAGE_SIZE * STAGE_SIZE
        model = _shortened(scheme, cascade, depth, context)
    return model


def _shortened(scheme: Soft, cascade: Any, depth: int, context: Context) -> CascadeModel:
    return scheme.finish(scheme.shortened(cascade, depth), context.held_out)

"""Carrying on a run that an earlier version began: for each format of checkpoint, what that version did otherwise.

A checkpoint knows its data and settings only by a hash, which has to be worked out as it was then.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from facedetect.detection.second_look.pose import LEAST_PIXELS

from .data.dataset import Cropping
from .recipe import NetworkRecipe, Recipe

_ALWAYS_NAMED = 12  # the first fields of a recipe
_SINCE_FORMAT_3 = "linear_tones surroundings photos good_overlap marks_only label learning_rate filter_miss_rate"


def recipe_as_begun(recipe: Recipe, given: Mapping[str, Any], begun_in: int) -> Recipe:
    """The recipe with the choices of that format's version, for all that is not `given`."""
    chosen: dict[str, Any] = {}
    if begun_in <= 2:
        patches = min(80 * recipe.samples, 1_000_000)
        networks = [
            NetworkRecipe(patches=patches, jitter=0.15, tilt=one.tilt, twice=True, stretch=one.stretch, box_weight=0.6)
            for one in recipe.networks[:1]
        ]
        chosen |= {"linear_tones": False, "leniency": 0.0, "networks": tuple(networks)}
    if begun_in == 1:
        chosen |= {"colour": False, "small_size": 0, "networks": (), "networks_on_trial": False}
    return dataclasses.replace(recipe, **{name: value for name, value in chosen.items() if name not in given})


def cropping_as_begun(recipe: Recipe, begun_in: int) -> Cropping:
    if begun_in > 2 or not recipe.networks:
        return recipe.cropping
    size = max(recipe.object_size, *(LEAST_PIXELS * network.object_size for network in recipe.networks))
    return Cropping(size, 1.45, recipe.colour, recipe.least_positive)


def identity_before_format_3(settings: Any) -> str:
    """The settings as formats 1 and 2 hashed them."""
    if isinstance(settings, tuple):
        return f"({', '.join(map(identity_before_format_3, settings))}{',' * (len(settings) == 1)})"
    if not dataclasses.is_dataclass(settings):
        return repr(settings)
    named = []
    for index, field in enumerate(dataclasses.fields(settings)):
        value = getattr(settings, field.name)
        is_named = not isinstance(settings, Recipe) or index < _ALWAYS_NAMED or value != field.default
        if is_named and field.name not in _SINCE_FORMAT_3.split():
            value = 0.15 if field.name == "box_weight" and value is field.default else value
            named.append(f"{field.name}={identity_before_format_3(value)}")
    return f"{type(settings).__name__}({', '.join(named)})"


def learning_of_format_2(state: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A network in training. Its running means took in the biases, and its examples were of another kind."""
    state = {name: array.copy() for name, array in state.items() if name != "hardness"}
    n_layers = len(state) // 5
    for layer in range(n_layers - 1):
        state[str(4 * n_layers + layer)][0] -= state[str(n_layers + layer)]
    return state

"""A recipe: every setting that decides what a training run produces, read from a TOML file."""

import dataclasses
import json
import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from classifiers.solvers.networks.layers import Architecture, read_convolutions
from facedetect.detection.cascade import STAGE_SIZE, Window
from facedetect.detection.channels import CELL
from facedetect.detection.second_look.networks.refiner import MOST_LOG_ODDS, architecture_for
from facedetect.detection.tile_scan import MAX_WINDOW_SIDE
from facedetect.errors import InputError
from facedetect.models.checks import MAX_STEPS
from facedetect.models.file_format import MAX_LABEL, MAX_LEVELS
from facedetect.models.network_arrays import MAX_CHANNELS, MAX_LAYERS

from .data.dataset import MARGIN, Cropping
from .settings import check_fields, check_number, setting

OBJECT_SIZES = 8, 32
_MAX_STUMPS = 20_000
_WIDE_WINDOW, _WIDE_SIZES = 24, 4.5  # the view of the surroundings: its side in pixels, and in object sizes
_DRAWN_CUT = 0.15  # of an object, at most; a deeper cut changes its box, so it is made in the photo
_WIDE_CONVOLUTIONS = (16, 2, 1), (32, 3, 2), (64, 3, 1)


@dataclass(frozen=True)
class View:
    """One pose of the object, which gets its own branch of the cascade."""

    name: str = "all"
    turn: tuple[float, float] = setting((-math.inf, math.inf), -math.inf, math.inf)  # as `Annotation.turn`
    tilt: tuple[float, float] = setting((-8.0, 8.0), -180, 180)  # degrees clockwise by which examples are rotated
    share: float = setting(1.0, 1e-3, 1e3)  # how common it is, against the other views

    def __post_init__(self) -> None:
        check_fields(self, "a view's ")
        if self.turn[0] > self.turn[1] or self.tilt[0] > self.tilt[1]:
            raise InputError("a view's turn and tilt must each give the smaller number first")


@dataclass(frozen=True)
class StepRecipe:
    """One step of the second look by stumps, which aligns each candidate and judges it again."""

    object_size: int = setting(32, 4, MAX_WINDOW_SIDE)
    window: tuple[int, int] = setting((40, 44), 3 * CELL, MAX_WINDOW_SIDE, CELL)
    stumps: int = setting(0, 0, _MAX_STUMPS, STAGE_SIZE)
    weight: float = setting(1.0, 0.01, 100)  # of the stumps' sum, against the logarithm of the scan's evidence
    regression_stumps: int = setting(0, 0, 4096)
    filter_miss_rate: float = setting(0.0, 0, 0.5)  # if not 0, its stumps reject this share of the positives

    def __post_init__(self) -> None:
        check_fields(self, "a step's ")


@dataclass(frozen=True)
class NetworkRecipe:
    """One refinement network."""

    object_size: int = setting(18, 4, MAX_WINDOW_SIDE)
    window: int = setting(32, 4 * CELL, MAX_WINDOW_SIDE, CELL)  # the side of the square patch
    convolutions: tuple[Any, ...] = ((16, 2, 1), (32, 3, 2), (32, 3, 1), (64, 3, 2))
    units: int = setting(64, 1, MAX_CHANNELS)
    patches: int = setting(600_000, 1000, 10**9)  # that it learns from, in all
    negatives: int = setting(100_000, 100, 10**7)  # about the most that are mined at a time
    minings: int = setting(1, 1, 100)
    jitter: float = setting(0.1, 0, 0.25)  # the usual error of the candidates that it gets, in object sizes
    tilt: float = setting(20.0, 0, 180)  # the most degrees by which examples are rotated
    least_chance: float = setting(0.002, 1e-9, 0.9)  # of being right, for a candidate to pass
    twice: bool = False  # it runs again on the box that it gave
    fine_tunes: bool = False  # it starts as the network before
    stretch: float = setting(0.04, 0, 0.2)  # the usual share by which examples are made wider and shorter
    box_weight: float = setting(2.0, 0.001, 100)  # in the loss, against 1 for the score
    landmark_weights: tuple[float, float] = setting((0.12, 0.03), 0, 100)  # of `best_landmarks`, and of the others
    surroundings: bool = False  # it has a second branch, for a wider view
    photos: int = setting(0, 0, 10**8)  # that are searched in each mining; 0 is all
    good_overlap: float = setting(0.65, 0.3, 1)  # from which its own box earns the full score
    marks_only: bool = False  # it gives the landmarks, and nothing else
    learning_rate: float = setting(0.003, 1e-5, 0.1)  # at its peak

    def __post_init__(self) -> None:
        check_fields(self, "a network's ")
        check_number("a network's object_size", self.object_size, True, self.window // 3, self.window)
        try:
            convolutions = read_convolutions(self.convolutions)
            check_number("the number of convolutions", len(convolutions), True, 0, MAX_LAYERS - len(_WIDE_CONVOLUTIONS))
            check_number("each number of a convolution", max(map(max, convolutions), default=1), True, 1, MAX_CHANNELS)
            self.architecture()
        except ValueError as error:
            raise InputError(str(error)) from None

    @property
    def threshold(self) -> float:
        """The `least_chance` as log-odds."""
        return round(math.log(self.least_chance / (1 - self.least_chance)), 3)

    def windows(self, recipe: "Recipe") -> tuple[Window, ...]:
        """What each branch sees."""
        sizes = [(self.window, self.object_size), (_WIDE_WINDOW, _WIDE_WINDOW / _WIDE_SIZES)][: 1 + self.surroundings]
        return tuple(Window(side, side, size, size, colour=recipe.colour, overhang=_DRAWN_CUT) for side, size in sizes)

    def architecture(self) -> Architecture:
        branches = [(self.window, self.convolutions), (_WIDE_WINDOW, _WIDE_CONVOLUTIONS)][: 1 + self.surroundings]
        return architecture_for([(side, read_convolutions(rows)) for side, rows in branches], self.units)


@dataclass(frozen=True)
class Recipe:
    """docs/training-settings.md explains each setting."""

    seed: int = setting(0, 0, 2**63)
    object_size: int = setting(24, *OBJECT_SIZES)
    mirror: bool = True
    stumps: int = setting(512, STAGE_SIZE, _MAX_STUMPS, STAGE_SIZE)
    trunk_stumps: int = setting(0, 0, _MAX_STUMPS, STAGE_SIZE)
    miss_rate: float = setting(0.05, 0, 0.5)
    trunk_miss_rate: float = setting(0.05, 0, 0.5)
    samples: int = setting(20_000, 100, 500_000)
    features: int = setting(3_000, 100, 1_000_000)
    shrinkage: float = setting(0.6, 0.01, 1)
    mining_passes: float = setting(2.0, 0.1, 1000)
    views: tuple[View, ...] = (View(),)
    aspect: float = setting(0.0, 0, 20)
    held_out: float = setting(0.06, 0.001, 0.5)
    jitter: float = setting(1.0, 0, 4)
    parts: bool = False
    classic: bool = False
    stages: int = setting(20, 1, 100)
    stage_recall: float = setting(0.995, 0.5, 1)
    stage_false_alarms: float = setting(0.5, 0.001, 0.99)
    levels_per_octave: tuple[int, ...] = setting((3,), 1, MAX_LEVELS, any_length=True)
    pruning: float = setting(0.0, 0, 5)
    even_looks: bool = False
    steps: tuple[StepRecipe, ...] = ()
    colour: bool = False
    margin: float = setting(MARGIN, 0, 0.5)
    overhang: float = setting(0.25, 0, 0.5)
    skips_rows: bool = False
    min_size: int = setting(0, 0, 1000)
    networks: tuple[NetworkRecipe, ...] = ()
    networks_on_trial: bool = False
    best_landmarks: str = ""
    least_positive: int = setting(0, 0, 1000)
    small_size: int = setting(0, 0, 100_000)
    slack: float = setting(0.0, -5, 5)
    linear_tones: bool = True
    leniency: float = setting(0.0, 0, 5)
    label: str = ""
    reach: float = setting(1.0, 1, 2)
    sure: float = setting(MOST_LOG_ODDS, 0, MOST_LOG_ODDS)

    def __post_init__(self) -> None:
        check_fields(self)
        check_number("features", self.features, True, 100, 1_000_000 if self.classic else 50_000)
        check_number("aspect", self.aspect or 1, False, 0.05, 20)
        check_number("the number of views", len(self.views), True, 1, 16)
        check_number("the number of steps", len(self.steps), True, 0, MAX_STEPS)
        check_number("the number of networks", len(self.networks), True, 0, MAX_STEPS // 2)
        if len(self.label) > MAX_LABEL or not self.label.isprintable():
            raise InputError(f"label must be one line of at most {MAX_LABEL} characters")
        shapes = [None, *((one.window, one.convolutions, one.units, one.surroundings) for one in self.networks)]
        if any(network.fine_tunes and shapes[i] != shapes[i + 1] for i, network in enumerate(self.networks)):
            raise InputError("a network that fine_tunes needs the window, layers and surroundings of the one before")
        if any(one.marks_only and (i == 0 or one is not self.networks[-1]) for i, one in enumerate(self.networks)):
            raise InputError("a network that marks_only must come last, after one that judges")
        if self.networks[1:] and self.networks[-1].marks_only and not any(self.networks[-2].landmark_weights):
            raise InputError("a network that marks_only turns faces upright by the landmarks of the one before it")
        if self.steps and self.networks:
            raise InputError("the second look is by steps or by networks, not by both")
        if self.steps and not self.steps[-1].regression_stumps:
            raise InputError("the last step gives the box and the landmarks, so it needs regression_stumps")
        if any(step.filter_miss_rate and (not step.stumps or step is self.steps[-1]) for step in self.steps):
            raise InputError("a step with a filter_miss_rate needs stumps, and a step after it")

    @property
    def cropping(self) -> Cropping:
        """What a run keeps of each object."""
        size = max([self.object_size, *(step.object_size / 2 for step in self.steps if self.colour)])
        reach = Cropping(0).reach + 2 * max(self.margin - MARGIN, 0)
        views = [window.width / window.object_size for network in self.networks for window in network.windows(self)]
        return Cropping(size, reach, self.colour, self.least_positive, 0.8 * max(views, default=0))


_CLASSIC_ONLY = "stages", "stage_recall", "stage_false_alarms"
_ALSO_CLASSIC = "seed object_size mirror samples features mining_passes views aspect held_out jitter parts classic"
_TABLES: dict[str, Any] = {"views": View, "steps": StepRecipe, "networks": NetworkRecipe}


def read_recipe(path: str | os.PathLike[str]) -> Recipe:
    """The recipe in a TOML file. Settings that it leaves out keep their defaults."""
    return Recipe(**read_settings(path))


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The settings that a TOML file names."""
    try:
        settings = checked_settings(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        Recipe(**settings)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return settings


def checked_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments for `Recipe`, from plain values such as TOML gives."""
    arguments = _arguments(Recipe, settings)
    for name, kind in _TABLES.items():
        if (tables := arguments.get(name)) is not None:
            if not isinstance(tables, tuple) or not all(isinstance(table, dict | kind) for table in tables):
                raise InputError(f"each {name[:-1]} must be a [[{name}]] table")
            arguments[name] = tuple(kind(**_arguments(kind, t)) if isinstance(t, dict) else t for t in tables)
    return arguments


def format_recipe(recipe: Recipe) -> str:
    """The settings that bear on this kind of cascade, as TOML."""

    def lines(settings: dict[str, Any]) -> str:
        return "".join(f"{name} = {text(value)}\n" for name, value in settings.items())

    def text(value: Any) -> str:
        if isinstance(value, bool | str):
            return json.dumps(value, ensure_ascii=False)
        return f"[{', '.join(map(text, value))}]" if isinstance(value, tuple) else str(value)

    settings = {name: value for name, value in vars(recipe).items() if name not in (*_TABLES, *unused_settings(recipe))}
    tables = (f"\n[[{name}]]\n{lines(vars(table))}" for name in _TABLES for table in getattr(recipe, name))
    return lines(settings) + "".join(tables)


def unused_settings(recipe: Recipe) -> tuple[str, ...]:
    """Those that belong to the other kind of cascade."""
    if not recipe.classic:
        return _CLASSIC_ONLY
    return tuple(name for name in vars(recipe) if name not in (*_CLASSIC_ONLY, *_ALSO_CLASSIC.split()))


def _arguments(kind: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := sorted(settings.keys() - known):
        raise InputError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(known)}")
    return {name: _frozen(value) for name, value in settings.items()}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value

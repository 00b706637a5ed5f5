"""A recipe: every setting that decides what a training run produces, read from a TOML file."""

import dataclasses
import math
import tomllib
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from facedetect.detection.cascade import STAGE_SIZE
from facedetect.errors import InputError

_MAX_STUMPS = 20_000


def _check(name: str, value: Any, kind: Any, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
        raise InputError(
            f"{name} must be a {'whole ' * (kind is Integral)}number from {least} to {most}, not {value!r}"
        )


@dataclass(frozen=True)
class View:
    """One pose of the object, which gets its own branch of the cascade."""

    name: str = "all"
    turn: tuple[float, float] = (-math.inf, math.inf)  # the nose's distance right of the box's centre, in box widths
    tilt: tuple[float, float] = (-8.0, 8.0)  # degrees clockwise by which examples are rotated
    share: float = 1.0  # how common it is, against the other views

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"a view's name must be text, not {self.name!r}")
        _check("share", self.share, Real, 1e-3, 1e3)
        for name, limit in ("turn", math.inf), ("tilt", 180):
            bounds = getattr(self, name)
            if not isinstance(bounds, tuple) or len(bounds) != 2:
                raise InputError(f"{name} must be two numbers, such as [-8, 8], not {bounds!r}")
            _check(name, bounds[0], Real, -limit, limit)
            _check(name, bounds[1], Real, bounds[0], limit)


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each setting."""

    seed: int = 0
    object_size: int = 24
    mirror: bool = True
    stumps: int = 512
    trunk_stumps: int = 0
    miss_rate: float = 0.05
    trunk_miss_rate: float = 0.05
    samples: int = 20_000
    features: int = 3_000
    shrinkage: float = 0.6
    mining_passes: float = 2.0
    views: tuple[View, ...] = (View(),)

    def __post_init__(self) -> None:
        _check("seed", self.seed, Integral, 0, 2**63)
        _check("object_size", self.object_size, Integral, 8, 32)
        _check("stumps", self.stumps, Integral, STAGE_SIZE, _MAX_STUMPS)
        _check("trunk_stumps", self.trunk_stumps, Integral, 0, _MAX_STUMPS)
        _check("miss_rate", self.miss_rate, Real, 0, 0.5)
        _check("trunk_miss_rate", self.trunk_miss_rate, Real, 0, 0.5)
        _check("samples", self.samples, Integral, 100, 500_000)
        _check("features", self.features, Integral, 100, 50_000)
        _check("shrinkage", self.shrinkage, Real, 0.01, 1)
        _check("mining_passes", self.mining_passes, Real, 0.1, 1000)
        _check("the number of views", len(self.views), Integral, 1, 16)
        if not isinstance(self.mirror, bool):
            raise InputError(f"mirror must be true or false, not {self.mirror!r}")
        if self.stumps % STAGE_SIZE or self.trunk_stumps % STAGE_SIZE:
            raise InputError(f"the number of stumps must be a multiple of {STAGE_SIZE}")


def read_recipe(path: str | Path) -> Recipe:
    """The recipe in a TOML file. Settings that it leaves out keep their defaults."""
    try:
        settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        if "views" in settings:
            views = settings["views"]
            if not isinstance(views, list) or not all(isinstance(view, dict) for view in views):
                raise InputError("each view must be a [[views]] table")
            settings["views"] = [_build(View, view) for view in views]
        return _build(Recipe, settings)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _build(kind: Any, settings: dict[str, Any]) -> Any:
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := sorted(settings.keys() - known):
        raise InputError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(known)}")
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()})

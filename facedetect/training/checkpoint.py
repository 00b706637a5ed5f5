"""The state of a training run between two rounds, and its file: arrays in an .npz, with no pickle."""

import contextlib
import hashlib
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facedetect.detection.cascade import Cascade
from facedetect.detection.second_look.networks.chain import AnyRefiner
from facedetect.detection.second_look.stumps.alignment import Step
from facedetect.errors import InputError
from facedetect.files import atomic_path
from facedetect.models.file_format import cascade_arrays, read_cascade, read_steps, step_arrays, upgraded
from facedetect.models.network_arrays import read_refiners, refiner_arrays
from facedetect.viola_jones.stump_cascade import format_cascade
from facedetect.viola_jones.xml_cascade import XmlCascade
from facedetect.viola_jones.xml_format import parse_cascade

from .data.dataset import Dataset
from .migrations import identity_before_format_3, learning_of_format_2
from .recipe import Recipe
from .settings import changed

VERSION = 3
_LEARNING = "learning_"


class Run(NamedTuple):
    """What a checkpoint belongs to."""

    name: str  # a hash of all that decides the model
    begun_in: int  # the format of the version that began it

    @classmethod
    def of(cls, dataset: Dataset, recipe: Recipe, begun_in: int = VERSION) -> "Run":
        identity = changed(recipe) if begun_in > 2 else identity_before_format_3(recipe)
        return cls(hashlib.sha256(f"{dataset.fingerprint()} {identity}".encode()).hexdigest(), begun_in)


def format_begun_in(path: Path) -> int:
    """`Run.begun_in`, for a checkpoint that may not exist yet."""
    if not path.exists():
        return VERSION
    with _opened(path) as arrays:
        return int(arrays["begun_in" if "begun_in" in arrays else "checkpoint_version"])


@dataclass(frozen=True)
class Checkpoint:
    """The stages so far, for each branch the mined negatives that they have yet to reject, and the second look."""

    cascade: Cascade | XmlCascade
    negatives: list[np.ndarray]
    steps: tuple[Step, ...] = ()
    refiners: tuple[AnyRefiner, ...] = ()
    learning: Mapping[str, np.ndarray] = field(default_factory=dict)  # the state of the network that is in training

    def save(self, path: Path, run: Run) -> None:
        arrays: dict[str, Any] = {f"negatives_{i}": patches for i, patches in enumerate(self.negatives)}
        if isinstance(self.cascade, XmlCascade):
            arrays["xml"] = np.frombuffer(format_cascade(self.cascade), np.uint8)
        else:
            arrays |= cascade_arrays(self.cascade) | step_arrays(self.steps) | refiner_arrays(self.refiners)
            arrays |= {_LEARNING + name: array for name, array in self.learning.items()}
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez(file, checkpoint_version=VERSION, run=run.name, begun_in=run.begun_in, **arrays)

    @classmethod
    def load(cls, path: Path, run: Run) -> "Checkpoint":
        with _opened(path) as saved:
            arrays = upgraded(saved, int(saved["checkpoint_version"]) + 1)  # the model format of the same release
            if arrays["run"] != run.name:
                raise ValueError("it was saved for other data or settings")
            if "xml" in arrays:
                return cls(parse_cascade(arrays["xml"].tobytes()), [arrays["negatives_0"]])
            cascade = read_cascade(arrays)
            negatives = [arrays[f"negatives_{i}"] for i in range(len(cascade.branches))]
            refiners = read_refiners(arrays, cascade.window.colour, has_landmarks=True)
            learning = {name.removeprefix(_LEARNING): arrays[name] for name in arrays if _LEARNING in name}
            if arrays["checkpoint_version"] == 2:
                learning = learning_of_format_2(learning)
            return cls(cascade, negatives, read_steps(arrays, cascade.window), refiners, learning)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            if arrays["checkpoint_version"] > VERSION:
                raise ValueError("it was saved by a newer facedetect")
            yield arrays
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot resume from this checkpoint ({error}); delete it to start afresh") from None

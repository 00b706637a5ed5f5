"""The state of a training run between two rounds, and its file: arrays in an .npz, with no pickle."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facedetect.detection.cascade import Cascade
from facedetect.detection.second_look.alignment import Step
from facedetect.errors import InputError
from facedetect.files import atomic_path
from facedetect.models.file_format import cascade_arrays, read_cascade, read_steps, step_arrays
from facedetect.viola_jones.stump_cascade import format_cascade
from facedetect.viola_jones.xml_cascade import XmlCascade
from facedetect.viola_jones.xml_format import parse_cascade

from .data.dataset import Dataset
from .recipe import Recipe

VERSION = 1


class OtherRunError(InputError):
    """A checkpoint is whole, but belongs to other data or settings."""


def run_name(dataset: Dataset, recipe: Recipe) -> str:
    """A hash of all that decides the model."""
    return hashlib.sha256(f"{dataset.fingerprint()} {recipe.identity()}".encode()).hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """The stages so far, for each branch the mined negatives that they have yet to reject, and the steps so far."""

    cascade: Cascade | XmlCascade
    negatives: list[np.ndarray]
    steps: tuple[Step, ...] = ()

    def save(self, path: Path, run: str) -> None:
        arrays: dict[str, Any] = {f"negatives_{i}": patches for i, patches in enumerate(self.negatives)}
        if isinstance(self.cascade, XmlCascade):
            arrays["xml"] = np.frombuffer(format_cascade(self.cascade), np.uint8)
        else:
            arrays |= cascade_arrays(self.cascade) | step_arrays(self.steps)
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez(file, checkpoint_version=VERSION, run=run, **arrays)

    @classmethod
    def load(cls, path: Path, run: str) -> "Checkpoint":
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                if arrays["checkpoint_version"] != VERSION:
                    raise ValueError("it was saved by a newer facedetect")
                if arrays["run"] == run:
                    if "xml" in arrays:
                        return cls(parse_cascade(arrays["xml"].tobytes()), [arrays["negatives_0"]])
                    cascade = read_cascade(arrays)
                    negatives = [arrays[f"negatives_{i}"] for i in range(len(cascade.branches))]
                    return cls(cascade, negatives, read_steps(arrays) if "steps" in arrays else ())
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(_refusal(path, error)) from None
        raise OtherRunError(_refusal(path, "it was saved for other data or settings"))


def _refusal(path: Path, cause: object) -> str:
    return f"{path}: cannot resume from this checkpoint ({cause}); delete it to start afresh"

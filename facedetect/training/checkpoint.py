"""The state of a training run between two rounds, and its file: arrays in an .npz, with no pickle."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facedetect.detection.cascade import Cascade, Stages, Window
from facedetect.errors import InputError
from facedetect.files import atomic_path
from facedetect.models.file_format import cascade_arrays, read_cascade

from .samples import patch_shape

VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """The stages so far, and for each branch the mined negatives that they have yet to reject."""

    cascade: Cascade
    negatives: list[np.ndarray]

    @classmethod
    def start(cls, window: Window) -> "Checkpoint":
        """One empty branch, as the trunk has until it is complete."""
        return cls(Cascade(window, Stages.empty(), (Stages.empty(),)), [np.empty((0, *patch_shape(window)), np.uint8)])

    def save(self, path: Path, run: str) -> None:
        """`run` identifies the data and the recipe."""
        arrays = cascade_arrays(self.cascade)
        arrays.update({f"negatives_{i}": patches for i, patches in enumerate(self.negatives)})
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez(file, checkpoint_version=VERSION, run=run, **arrays)

    @classmethod
    def load(cls, path: Path, run: str) -> "Checkpoint":
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                if arrays["checkpoint_version"] != VERSION:
                    raise ValueError("it was saved by a newer facedetect")
                if arrays["run"] != run:
                    raise ValueError("it was saved for other data or settings")
                cascade = read_cascade(arrays)
                negatives = [arrays[f"negatives_{i}"] for i in range(len(cascade.branches))]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path}: cannot resume from this checkpoint ({error}); delete it to start afresh"
            ) from None
        return cls(cascade, negatives)

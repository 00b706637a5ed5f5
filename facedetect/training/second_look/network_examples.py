"""Drawing mined examples for a refinement network: mirrored, turned, shifted and re-lit, with the right answers."""

import math
from typing import NamedTuple

import numpy as np

from classifiers.solvers.networks.network import BYTE_ONE, BYTE_ZERO
from facedetect.boxes import sizes
from facedetect.detection.second_look.networks.network_patches import network_inputs
from facedetect.detection.second_look.patches import patch_shape
from facedetect.detection.second_look.pose import LEAST_PIXELS, MIRRORED_LANDMARKS
from facedetect.detection.second_look.warp import ANGLE, CENTRE_X, CENTRE_Y, ZOOM_X, ZOOM_Y
from facedetect.training.recipe import NetworkRecipe, Recipe
from facedetect.training.sampling.appearance import cover_some, crowd_some, frame_some, mask_some, pale_some, shade_some
from facedetect.training.sampling.distortion import BLUR, distort, random_distortions
from facedetect.training.sampling.positives import cut_some

from .network_mining import LABELLED, NEGATIVE, Mined

_CANDIDATE_JITTER = 0.03
_MOST_SHIFT, _MOST_GROWTH, _GROWTH_A_SHIFT = 0.33, 0.5, 1.5
_BLURRED_SHARE, _MOST_BLUR = 0.14, 0.11  # the latter is a standard deviation, in object sizes
_CENTRED = 0.13  # the most offset at which an object is still plainly the one that a patch is about
_CLEAR_SIZE = 20  # nothing would be left of a smaller object if it were blurred or covered too
_SHARP_SIZE = 24  # landmarks of smaller objects count for less


class Draws(NamedTuple):
    """Examples as they are to be drawn, and what the network should answer, in object sizes from a patch's centre."""

    indices: np.ndarray
    distortions: np.ndarray  # (n, windows, columns)
    is_object: np.ndarray
    boxes: np.ndarray  # (n, 4): the centre, and the logarithms of the sides
    landmarks: np.ndarray  # (n, 10)
    landmark_weights: np.ndarray

    def take(self, chosen: slice | np.ndarray) -> "Draws":
        return Draws(*(field[chosen] for field in self))


class NetworkExamples:
    def __init__(self, mined: Mined, settings: NetworkRecipe, recipe: Recipe) -> None:
        self._mined, self._settings, self._recipe, self._windows = mined, settings, recipe, settings.windows(recipe)
        self._boxes = np.array([[crop.box for crop in crops] for crops in mined.crops])
        self.kinds, self._is_clear = mined.kinds, mined.sizes >= min(_CLEAR_SIZE, settings.object_size)
        sharpness = np.minimum(mined.sizes / min(_SHARP_SIZE, LEAST_PIXELS * settings.object_size), 1)
        trust = np.where(mined.is_best | (not recipe.best_landmarks), *settings.landmark_weights)
        self._landmark_weights = np.where(np.isnan(mined.landmarks[:, 0]), 0, sharpness * trust)
        self.frequency = np.where(self.kinds == NEGATIVE, np.sqrt(mined.sizes), 1)  # large mistakes are few and glaring
        if settings.marks_only:  # an example that counts for little had better come seldom
            self.frequency = self._landmark_weights * sharpness + 1e-9
            self._landmark_weights = np.ones(len(self.kinds))

    def plan(self, indices: np.ndarray, rng: np.random.Generator) -> Draws:
        """A labelled object lies as far from its box as a candidate may."""
        count, mined, settings, kinds = len(indices), self._mined, self._settings, self.kinds[indices]
        spread = np.where(kinds == LABELLED, settings.jitter * rng.uniform(0.25, 1.5, count), _CANDIDATE_JITTER)
        across, down, growth = spread * rng.standard_normal((3, count))
        size = np.exp((_GROWTH_A_SHIFT * growth).clip(-_MOST_GROWTH, _MOST_GROWTH))
        shift = size * (across.clip(-_MOST_SHIFT, _MOST_SHIFT) + 1j * down.clip(-_MOST_SHIFT, _MOST_SHIFT))
        angle = math.radians(settings.tilt) * rng.uniform(-1, 1, count) ** 3
        stretch = np.exp(rng.normal(0, settings.stretch, count))
        zoom_x, zoom_y = stretch / size * rng.choice([1, -1 if self._recipe.mirror else 1], count), 1 / stretch / size

        light = random_distortions(count, rng, self._recipe.colour)
        deviations = settings.object_size * rng.uniform(0, _MOST_BLUR, count)
        light[:, BLUR] += (rng.random(count) < _BLURRED_SHARE) * deviations**2
        light[~self._is_clear[indices], BLUR] = 0
        light[:, ANGLE], distortions = angle, []
        for window, boxes in zip(self._windows, self._boxes[indices].swapaxes(0, 1), strict=True):
            distortions.append(one := light.copy())
            centre = (boxes[:, :2] + boxes[:, 2:] / 2) @ [1, 1j] + shift * sizes(boxes)
            one[:, CENTRE_X], one[:, CENTRE_Y] = centre.real, centre.imag
            one[:, ZOOM_X], one[:, ZOOM_Y] = window.object_size / sizes(boxes) * np.array([zoom_x, zoom_y])
            one[:, BLUR] *= (window.object_size / settings.object_size) ** 2

        landmarks = mined.landmarks[indices]
        landmarks = np.where(zoom_x[:, None] < 0, landmarks[:, MIRRORED_LANDMARKS], landmarks)
        offsets = np.vstack([mined.centres[indices], landmarks.T]) - shift
        points = ((offsets.real * zoom_x + 1j * offsets.imag * zoom_y) * np.exp(1j * angle)).T
        centres, landmarks = np.hsplit(np.nan_to_num(np.ascontiguousarray(points).view(float)), [2])
        sides = mined.sides[indices].T * np.array([abs(zoom_x), zoom_y])
        # A turned object's box is the upright one round the ellipse that fills it.
        boxes = np.hstack([centres, np.log(np.hypot(sides * np.cos(angle), sides[::-1] * np.sin(angle))).T])
        weights = self._landmark_weights[indices]
        return Draws(indices, np.stack(distortions, axis=1), kinds != NEGATIVE, boxes, landmarks, weights)

    def draw(self, draws: Draws, rng: np.random.Generator) -> list[np.ndarray]:
        """The inputs of each branch of the network."""
        noise_starts, cut_seed = rng.integers(1 << 16, size=len(draws.indices)).tolist(), rng.integers(1 << 63)
        examples, inputs = [self._mined.crops[index] for index in draws.indices.tolist()], []
        is_clear = self._is_clear[draws.indices]
        for view, window in enumerate(self._windows):
            patches = np.empty((len(examples), *patch_shape(window)), np.uint8)
            for at, crops in enumerate(examples):
                distort(crops[view], draws.distortions[at, view], noise_starts[at], patches[at], window.height + 2)
            clear = patches[is_clear]
            if view == 0:  # in the surroundings the object has too few pixels for these to show
                self._obscure(clear, draws.take(is_clear), rng)
            alike = np.random.default_rng(cut_seed)  # the same cuts and frames in every window
            cut_some(clear, window, alike)
            patches[is_clear] = clear
            if self._recipe.even_looks:
                pale_some(patches, window, draws.boxes, alike)
            frame_some(patches, window, draws.boxes, alike)
            inputs.append((network_inputs(patches, window) - np.float32(BYTE_ZERO)) / np.float32(BYTE_ONE))
        return inputs

    def _obscure(self, patches: np.ndarray, draws: Draws, rng: np.random.Generator) -> None:
        window, centred = self._windows[0], abs(draws.boxes[:, :2]).max(axis=1) < _CENTRED
        if self._recipe.even_looks:
            shade_some(patches, window, rng, only_skin=True)
            mask_some(patches, window, rng)
        cover_some(patches, window, rng)
        crowd_some(patches, window, np.flatnonzero(draws.is_object & centred), np.flatnonzero(~draws.is_object), rng)

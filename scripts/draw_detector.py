#!/usr/bin/env python3
"""Draw the pictures of the face model at work, for the README and docs/how-it-works.md."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

import facedetect
from facedetect.detection.channels import CHANNELS
from facedetect.detection.second_look.patches import block_shape, fill_block, patch_shape
from facedetect.detection.second_look.pose import Poses
from facedetect.detection.second_look.warp import warp
from facedetect.detection.sliding_window import Scanner
from facedetect.models import FACE_MODEL
from facedetect.models.file_format import read_model

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ROOT / "docs" / "images"


def panels(titles, size):
    figure = Figure((size * len(titles), size + 0.45), layout="constrained")
    axes = figure.subplots(1, len(titles))
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, fontsize=10)
        ax.set_axis_off()
    return figure, axes


def patch_of(octaves, poses, window):
    [level], [placement] = poses.placements(window.object_size)
    height, width = patch_shape(window)
    return np.rint(warp(octaves[int(level)], placement, height, width)[:, :width]).astype(np.uint8)


def main():
    photo, model = Image.open(ROOT / "data" / "astronaut.jpg"), read_model(FACE_MODEL)
    facedetect.draw_faces(photo).crop((0, 0, 512, 300)).save(IMAGES / "astronaut.jpg", quality=88)

    grey = np.asarray(
        photo.convert("L").rotate(-28, Image.Resampling.BICUBIC, center=(224, 120)).crop((114, 10, 334, 230))
    )
    window = model.cascade.window
    candidates, octaves = model.candidates(grey, window.object_size, math.inf, None)
    titles = "Windows that pass", "Their group", "First step's patch", "Last step's patch", "Result"
    figure, (hits, group, first, last, result) = panels(titles, 1.9)
    scan = Scanner(model.cascade).scan(grey, window.object_size, math.inf, None)
    for ax, boxes in (hits, scan.boxes(window)), (group, candidates[:1]):
        ax.imshow(grey, "gray")
        for x, y, width, height in boxes[:, :4]:
            ax.add_patch(Rectangle((x, y), width, height, fill=False, color="#e69f00", linewidth=0.7))
    poses, patches = Poses.of_boxes(candidates[:1], candidates[:1, 5]), []
    for step in model.steps:
        patches.append(patch_of(octaves, poses, step.window))
        if len(step.regressor) and step is not model.steps[-1]:
            poses = poses.moved(step.run(patches[-1][None])[1])
    first.imshow(patches[0], "gray")
    last.imshow(patches[-1], "gray")
    result.imshow(facedetect.draw_faces(grey).convert("RGB"))
    figure.savefig(IMAGES / "detector-steps.png", dpi=100)

    block = np.empty(block_shape(model.steps[-1].window, 1), np.int16)
    fill_block(block, patches[-1][None], 0)
    figure, axes = panels(CHANNELS, 1.55)
    for ax, cells in zip(axes, np.diff(np.diff(block[..., 0], axis=0), axis=2).swapaxes(0, 1), strict=True):
        ax.imshow(cells, "gray")
    figure.savefig(IMAGES / "detector-channels.png", dpi=100)


if __name__ == "__main__":
    main()

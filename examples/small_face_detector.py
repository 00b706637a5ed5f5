"""Build a face detector from the pieces of Viola-Jones, and draw the first features that boosting picks.

    python examples/small_face_detector.py [FOLDER_OF_FACES FOLDER_WITHOUT_FACES [PHOTO]]

Without folders it learns from the two sample photos, distorted, and so knows only those two people.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageOps

from facedetect.pieces.boosted_cascade import BoostedCascade
from facedetect.pieces.haar_features import draw_feature
from facedetect.pieces.window_search import sliding_window, windows

DATA = Path(__file__).parent.parent / "data"
FACES = {"astronaut.jpg": (174, 66, 274, 166), "grace_hopper.jpg": (170, 130, 355, 315)}
random = np.random.default_rng(0)


def read(path):
    return ImageOps.exif_transpose(Image.open(path)).convert("L")


def read_folder(folder, most):
    paths = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in Image.registered_extensions())
    return [read(path) for path in random.permutation(paths)[:most]]


def distorted(face):
    """A 24 x 24 patch of the face: turned, moved, mirrored and lit a little differently."""
    face = face.resize((48, 48)).rotate(random.uniform(-10, 10), Image.Resampling.BILINEAR, fillcolor=128)
    patch = np.asarray(
        face.resize((24, 24), Image.Resampling.BILINEAR, (*random.uniform(0, 4, 2), *random.uniform(44, 48, 2)))
    )
    light = np.linspace(*random.uniform(0.7, 1, 2), 24)
    return (255 * (patch[:, :: random.choice([-1, 1])] / 255) ** random.uniform(0.7, 1.4) * light).astype(np.uint8)


if len(sys.argv) > 2:
    faces, backgrounds = read_folder(sys.argv[1], 2000), read_folder(sys.argv[2], 40)
else:
    backgrounds = [read(DATA / name) for name in FACES]
    faces = [photo.crop(box) for photo, box in zip(backgrounds, FACES.values(), strict=True)]
    backgrounds = [photo.transpose(turn) for photo in backgrounds for turn in (Image.ROTATE_90, Image.ROTATE_180)]
objects = np.array([distorted(faces[index % len(faces)]) for index in range(2000)])
backgrounds = [ImageOps.contain(photo, (256, 256)) for photo in backgrounds]  # turned, the samples hold no upright face
negatives = np.concatenate([patches for photo in backgrounds for _, patches in windows(photo, step=3)])

cascade = BoostedCascade(stage_false_alarms=0.3)
while len(negatives) >= 10 and len(getattr(cascade, "stages_", [])) < 12:
    stage = cascade.add_stage(objects, negatives[random.permutation(len(negatives))[:2000]])
    negatives = negatives[cascade.predict(negatives)]  # the next stage learns from the mistakes that are left
    print(f"stage {len(cascade.stages_)}: {len(stage.features)} stumps leave {len(negatives):,} false alarms")

photo = ImageOps.contain(read(sys.argv[3] if len(sys.argv) > 3 else DATA / "astronaut.jpg"), (300, 300))
boxes = sliding_window(cascade, photo, scale_factor=1.1, min_size=40)
print("found", boxes.tolist())

_, axes = plt.subplot_mosaic("ABE;CDE", figsize=(8, 4), width_ratios=[1, 1, 2], layout="constrained")
for name, feature in zip("ABCD", np.concatenate([stage.features for stage in cascade.stages_]), strict=False):
    draw_feature(feature, objects.mean(axis=0).round(), ax=axes[name])
axes["E"].imshow(photo, cmap="gray")
axes["E"].set_axis_off()
for x, y, width, height in boxes:
    axes["E"].add_patch(plt.Rectangle((x, y), width, height, fill=False, color="lime"))
plt.show()
